#!/bin/sh
# Rewrites requirements.lock to agree with the image's lock. It needs uv; add --upgrade to move to the newest releases.
set -eu
cd "$(dirname "$0")/.."
exec uv pip compile .github/requirements.in --constraints images/requirements.lock \
  --python-version 3.13 --python-platform x86_64-manylinux_2_34 --only-binary :all: --generate-hashes --no-annotate \
  --custom-compile-command .github/relock.sh --quiet --output-file .github/requirements.lock "$@"
