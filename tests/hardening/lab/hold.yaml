# Holds a lab open for inspection. Both ways of starting a service are in it, and both are given the secret.
- name: The lab waits to be inspected
  lab:
    extends: identity
    image: lab
    services:
      program:
        command: [sh, -c, 'echo "$TOKEN" >/tmp/draft && mv /tmp/draft /tmp/planted && exec sleep 600']
        env: {TOKEN: "{{ secrets.admin_token }}"}
        after: [identity, executor, gateway]
  tasks:
    - command:
        argv: [sleep, "600"]
        timeout: 600
