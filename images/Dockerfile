# The targets are `lab` and `cluster`. Each is a heavy runtime stage with a thin layer of source on top.
# `cyberlab build` builds one stage at a time; verify/cyberlab/lab/images/targets.py names the files of each.

ARG BASE=debian:trixie-slim

FROM ${BASE} AS lab-runtime
# images/wheels is there when the host has downloaded them, as it must behind a proxy that the image does not trust.
COPY images/requirements.lock images/wheel[s] /tmp/wheels/
COPY verify/cyberlab/lab/images/seal.py /usr/local/lib/seal.py
RUN set -eu; \
    apt-get update -qq; \
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates python3 python3-pip-whl; \
    python3 -m venv --without-pip --system-site-packages /opt/venv; \
    wheels() { \
      PYTHONPATH="$(echo /usr/share/python-wheels/pip-*.whl)" /opt/venv/bin/python -m pip install --no-cache-dir \
        --require-hashes --only-binary :all: --requirement /tmp/wheels/requirements.lock "$@"; \
    }; \
    wheels --no-index --find-links /tmp/wheels 2>/dev/null || wheels; \
    printf '/opt/cyberguard/%s\n' services verify >"$(echo /opt/venv/lib/python3*/site-packages)/cyberguard.pth"; \
    for name in cyberguard cyberlab; do \
      printf '#!/opt/venv/bin/python\nfrom %s.cli import main\nmain()\n' $name >/opt/venv/bin/$name; \
      chmod 755 /opt/venv/bin/$name; \
    done; \
    apt-get purge -y python3-pip-whl; \
    apt-get clean; \
    rm -rf /var/lib/apt/lists/* /tmp/wheels; \
    useradd --uid 10001 --user-group --home-dir /tmp --no-create-home --shell /usr/sbin/nologin lab; \
    install -d -o lab -g lab /artifacts; \
    install -d -o lab -g lab -m 700 /data /keys; \
    python3 /usr/local/lib/seal.py
ENV PATH=/opt/venv/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8
CMD ["cyberlab", "--help"]

FROM lab-runtime AS lab
COPY . /opt/cyberguard
ARG CYBERGUARD_SOURCE_COMMIT=
# A build can see only the name of its base. `cyberlab build` gives the ID instead.
ARG BASE
ARG CYBERGUARD_BASE_IMAGE=${BASE}
RUN set -eu; \
    cd /opt/cyberguard; \
    rm -rf images .cyberlab.Dockerfile; \
    printf '%s\n' "$CYBERGUARD_SOURCE_COMMIT" >SOURCE_COMMIT; \
    printf '%s\n' "$CYBERGUARD_BASE_IMAGE" >BASE_IMAGE; \
    python -m compileall -q --invalidation-mode unchecked-hash services verify; \
    mkdir verify/cyberguard_lab.dist-info; \
    python -c 'import cyberlab; print("Name: cyberguard-lab\nVersion:", cyberlab.__version__)' \
      >verify/cyberguard_lab.dist-info/METADATA; \
    chmod -R a+rX,go-w .
USER 10001:10001

FROM lab-runtime AS cluster-runtime
RUN set -eu; \
    apt-get update -qq; \
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      etcd-server prometheus prometheus-alertmanager; \
    apt-get clean; \
    rm -rf /var/lib/apt/lists/*; \
    python3 /usr/local/lib/seal.py
# `cyberlab build cluster` takes these from the packages in programs.lock, and hands them over sealed. See seal.py.
COPY --chown=0:10002 images/programs /usr/local/bin

FROM cluster-runtime AS cluster
COPY --from=lab /opt/cyberguard /opt/cyberguard
USER 10001:10001

# A lab whose services name `packages` gets these two stages, on the runtime stage of its `image`.
FROM lab-runtime AS packages-runtime
ARG PACKAGES
RUN set -eu; \
    apt-get update -qq; \
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends -o APT::Cmd::Pattern-Only=true $PACKAGES; \
    apt-get clean; \
    rm -rf /var/lib/apt/lists/*; \
    python3 /usr/local/lib/seal.py

FROM packages-runtime AS packages
COPY --from=lab /opt/cyberguard /opt/cyberguard
USER 10001:10001
