name: Lab

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name == 'pull_request' && github.ref || github.run_id }}
  cancel-in-progress: true

jobs:
  lab:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"

      - name: Install
        run: pip install --editable '.[dev]'

      - name: Build the images
        id: images
        timeout-minutes: 15
        run: |
          cyberlab build lab
          cyberlab build cluster

      # Each step has a limit of its own, so that the job's never cuts off the upload.
      # Only main gets the signing key, and only in the step that signs.
      - name: Run the lab, the fault playbooks and the exploration
        timeout-minutes: 25
        env:
          CYBERLAB_SIGNING_KEY: ${{ github.ref == 'refs/heads/main' && secrets.CYBERLAB_SIGNING_KEY || '' }}
        run: |
          status=0
          cyberlab run identity/lifecycle -c docker --artifacts artifacts/lab || status=1
          cyberlab run identity -c docker --jobs 2 --quiet --artifacts artifacts/faults || status=1
          cyberlab explore identity/explore -c docker --depth 1 --artifacts artifacts/exploration || status=1
          exit "$status"

      - name: Check the hardening
        if: ${{ !cancelled() && steps.images.outcome == 'success' }}
        timeout-minutes: 12
        run: pytest tests/hardening -m "not soak" --junitxml artifacts/hardening.xml

      - name: Verify the evidence
        if: ${{ !cancelled() && steps.images.outcome == 'success' }}
        timeout-minutes: 2
        run: cyberlab verify artifacts --require-passed

      - name: Keep the evidence for 90 days
        if: ${{ always() && steps.images.outcome == 'success' }}
        uses: actions/upload-artifact@v4
        with:
          name: lab-evidence
          path: artifacts
          retention-days: 90
          include-hidden-files: true # a bundle that lacks one of its files does not verify
          if-no-files-found: error

  # Whatever publishes a release must have this job in its `needs`.
  release-gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      HEAD_COMMIT: ${{ github.event.pull_request.head.sha || github.sha }} # not a pull request's trial merge
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ env.HEAD_COMMIT }}
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"

      - name: Install, with no key in reach
        run: make .venv/.agent

      - name: Prove this commit
        timeout-minutes: 35
        env:
          CYBERLAB_SIGNING_KEY: ${{ github.ref == 'refs/heads/main' && secrets.CYBERLAB_SIGNING_KEY || '' }}
        run: make proof

      - name: Check that the report is a full one, of this very commit
        run: jq --exit-status '.ok and .scope == "full" and .commit == env.HEAD_COMMIT' artifacts/proof/proof.json

      - name: Keep the report and its evidence for 90 days
        if: ${{ always() }}
        uses: actions/upload-artifact@v4
        with:
          name: release-proof
          path: artifacts/proof
          retention-days: 90
          include-hidden-files: true
