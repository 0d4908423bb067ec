#!/bin/sh
# Installs this checkout, and nothing whose hash is not in a lock. That includes what builds it.
set -eu
cd "$(dirname "$0")/.."
python -m pip install --require-hashes --only-binary :all: \
  --requirement images/requirements.lock --requirement .github/requirements.lock
python -m pip install --no-index --no-build-isolation --editable '.[cluster,mcp]'
