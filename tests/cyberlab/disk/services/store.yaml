vars: {how: replaced}
services:
  store:
    python: store:main
    args: ["{{ port }}", "{{ how }}"]
    ready: tcp
    watch_disk: true
