# Fills the console with incidents, one of which you can approve: `cyberlab up examples/tour`.
- name: Three incidents, of which the last awaits an operator
  lab: identity
  vars: {incident_id: INC-1001, run_id: first-run}
  tasks:
    - name: A reply is lost, the outcome is found by reading and verified, and the action is undone
      block:
        - import_tasks: ../tasks/approved-disable.yaml
        - fault:
            link: executor->identity
            match: {method: POST, path: /operations/*}
            do: drop_response
        - import_tasks: ../tasks/ask.yaml
          vars: {to: execute, gives: execution_unknown}
        - import_tasks: ../tasks/ask.yaml
          vars: {to: reconcile, gives: executed}
        - import_tasks: ../tasks/verify.yaml
          vars: {verdict: verified, reason: target_refused}
        - import_tasks: ../tasks/ask.yaml
          vars: {to: rollback, gives: rolled_back, body: {approver: lab-harness, reason: The password was changed}}

    - name: A proposal is denied
      vars: {incident_id: INC-1002, key: second}
      block:
        - import_tasks: ../tasks/propose.yaml
        - import_tasks: ../tasks/ask.yaml
          vars: {to: deny, gives: denied, body: {approver: lab-harness, reason: The paste holds the old password}}

    - name: A proposal is left for you
      import_tasks: ../tasks/propose.yaml
      vars: {incident_id: INC-1003, key: third}
