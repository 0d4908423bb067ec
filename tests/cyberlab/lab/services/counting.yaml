services:
  counter:
    python: counting:counter
    env: {PORT: "{{ port }}"}
    ready: tcp
  relay:
    python: counting:relay
    env: {PORT: "{{ port }}", COUNTER: "{{ link('counter') }}"}
    ready: tcp
