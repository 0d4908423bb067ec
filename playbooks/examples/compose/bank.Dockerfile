ARG BASE=debian:trixie-slim
FROM ${BASE}
RUN apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends python3 \
    && install -d -o nobody /data
COPY bank.py /app/
ENV HOST=0.0.0.0 PORT=8000
EXPOSE 8000
VOLUME /data
WORKDIR /data
USER nobody
CMD ["python3", "/app/bank.py"]
