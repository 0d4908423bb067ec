ARG BASE=debian:trixie-slim
FROM ${BASE}
RUN apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends redis-server
VOLUME /data
WORKDIR /data
EXPOSE 6379
# Like the official image, it starts as root, takes over its volume, drops to its user and lets anyone connect.
ENTRYPOINT ["sh", "-c", "chown redis . && exec setpriv --reuid=redis --regid=redis --clear-groups \"$@\" --protected-mode no", "-"]
CMD ["redis-server"]
