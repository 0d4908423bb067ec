# What every Compose service of this project extends: the lab image, and its hardening but for the network.
services:
  hardened:
    image: cyberguard/lab:local
    pull_policy: never
    user: "10001:10001"
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    pids_limit: 512
    mem_limit: 1024m
    memswap_limit: 1024m
    tmpfs: ["/tmp:rw,noexec,nosuid,nodev,mode=1777,size=128m"]
    init: false

  # One service of a project builds the image.
  built:
    extends: hardened
    build:
      context: ..
      dockerfile: images/Dockerfile
      target: lab
      network: ${CYBERGUARD_BUILD_NETWORK:-default}
      args:
        BASE: ${CYBERGUARD_BASE_IMAGE:-debian:trixie-slim}
        CYBERGUARD_SOURCE_COMMIT: ${CYBERGUARD_SOURCE_COMMIT:-}
