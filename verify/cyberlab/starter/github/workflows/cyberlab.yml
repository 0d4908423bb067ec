name: cyberlab
on: [push, pull_request]
permissions:
  contents: read

env:
  # Where pip finds cyberlab: a requirement, a git URL or the path of a wheel.
  CYBERLAB: ${{ vars.CYBERLAB || 'cyberguard-lab' }}

jobs:
  explore:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install "$CYBERLAB"
      - run: cyberlab run playbook.yaml
      - run: cyberlab explore playbook.yaml --depth 2 --budget 15m
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: evidence
          path: artifacts
