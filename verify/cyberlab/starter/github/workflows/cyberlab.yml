name: cyberlab
on: [push, pull_request]
permissions:
  contents: read

jobs:
  explore:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      # cyberlab is on no package index, so anyone could publish a package of that name. Give its address instead.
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
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: evidence
          path: artifacts
          include-hidden-files: true # a bundle that lacks one of its files does not verify
