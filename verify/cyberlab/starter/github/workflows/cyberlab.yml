name: cyberlab
on: [push, pull_request]
permissions:
  contents: read

jobs:
  explore:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      # cyberlab is on no package index, where anyone could take its name. So a name will not do as its source.
      - name: Install cyberlab
        env:
          CYBERLAB: ${{ vars.CYBERLAB }}
        run: |
          case "$CYBERLAB" in
            git+https://* | git+ssh://* | https://* | ./* | /*) pip install "$CYBERLAB" ;;
            *)
              echo "::error::Set the repository variable CYBERLAB to your own copy of cyberlab:" \
                "git+https://HOST/REPOSITORY@COMMIT, or a wheel as https://... or ./PATH"
              exit 1 ;;
          esac
      - run: cyberlab run playbook.yaml
      - run: cyberlab explore playbook.yaml --depth 2 --budget 15m
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: evidence
          path: artifacts
