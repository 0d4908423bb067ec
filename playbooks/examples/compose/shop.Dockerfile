ARG BASE=debian:trixie-slim
FROM ${BASE}
RUN apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
      celery gunicorn python3-flask python3-psycopg python3-redis python3-requests
COPY celery/shop.py /app/
WORKDIR /app
USER nobody
