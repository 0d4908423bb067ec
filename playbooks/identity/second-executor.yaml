- name: A second executor on the same data folder refuses to start
  lab:
    extends: identity
    services:
      rival:
        python: cyberguard.executor.main:main
        args: [--port, "{{ port }}"]
        env:
          CYBERGUARD_DATA_DIR: "{{ services.executor.data_dir }}"
          CYBERGUARD_EXECUTOR_TOKEN: "{{ secrets.executor_token }}"
          CYBERGUARD_APPROVAL_SECRET: "{{ secrets.approval_secret }}"
          CYBERGUARD_AUDIT_HMAC_KEY: "{{ secrets.audit_hmac_key }}"
          CYBERGUARD_AUDIT_READER_TOKEN: "{{ secrets.audit_reader_token }}"
        ready: /health
        autostart: false
  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - name: The second executor exits, and says why
      service: {name: rival, state: started}
      expect:
        running: false
        exit_code: 1
        that: "'another process already serves' in response.log"
    - name: The first executor still works
      import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: executed}
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}
