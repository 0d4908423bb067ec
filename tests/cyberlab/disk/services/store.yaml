vars: {how: replaced}
services:
  store:
    python: store:main
    args: ["{{ port }}", "{{ how }}"]
    env: {RUNS: "{{ lab_dir }}/runs"}
    ready: tcp
    watch_disk: true
