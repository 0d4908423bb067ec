#!/bin/sh
# Rewrites requirements.lock from pyproject.toml. It needs uv; add --upgrade to move to the newest releases.
set -eu
cd "$(dirname "$0")/.."
exec uv pip compile pyproject.toml --extra mcp --python-version 3.13 --python-platform x86_64-manylinux_2_34 \
  --only-binary :all: --generate-hashes --no-annotate --custom-compile-command images/relock.sh \
  --quiet --output-file images/requirements.lock "$@"
