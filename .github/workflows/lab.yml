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

env:
  HEAD_COMMIT: ${{ github.event.pull_request.head.sha || github.sha }} # not a pull request's trial merge

jobs:
  # It has no key, and installs the newest releases, as a user would.
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ env.HEAD_COMMIT }}
          persist-credentials: false

      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"

      - name: Lint and test
        run: |
          sudo git config --system --add safe.directory "$GITHUB_WORKSPACE"
          sudo env "PATH=$PATH" .ci/run

  lab:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"

      - name: Install by hash, with no key in reach
        run: .github/install.sh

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
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: lab-evidence
          path: artifacts
          retention-days: 90
          include-hidden-files: true # a bundle that lacks one of its files does not verify
          if-no-files-found: error

  # Whatever publishes a release must have this job in its `needs`.
  release-gate:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ env.HEAD_COMMIT }}
          persist-credentials: false

      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.13"

      - name: Install by hash, with no key in reach
        run: .github/install.sh

      - name: Prove this commit
        timeout-minutes: 35
        env:
          CYBERLAB_SIGNING_KEY: ${{ github.ref == 'refs/heads/main' && secrets.CYBERLAB_SIGNING_KEY || '' }}
        run: cyberlab proof

      - name: Check that the report is a full one, of this very commit
        run: jq --exit-status '.ok and .scope == "full" and .commit == env.HEAD_COMMIT' artifacts/proof/proof.json

      - name: Keep the report and its evidence for 90 days
        if: ${{ always() }}
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: release-proof
          path: artifacts/proof
          retention-days: 90
          include-hidden-files: true
