# A real Deployment to look at: `cyberlab up examples/outage`, or `--play 2` for how it ends.
- name: A rollback awaits an operator
  lab: rollback
  vars: {alertmanager: true}
  pre_tasks: &proposed
    - import_tasks: ../tasks/rollback/outage.yaml
    - import_tasks: ../tasks/rollback/await-alert.yaml
      vars: {state: firing}
    - import_tasks: ../tasks/rollback/propose.yaml
  tasks:
    - import_tasks: ../tasks/rollback/observe.yaml
    - name: The incident awaits approval
      assert: {that: incident.stage == "approval"}

- name: A rollback is approved, applied and verified
  lab: rollback
  vars: {alertmanager: true}
  pre_tasks: *proposed
  tasks:
    - import_tasks: ../tasks/rollback/approve.yaml
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - import_tasks: ../tasks/rollback/verify.yaml
    - import_tasks: ../tasks/rollback/await-alert.yaml
      vars: {state: resolved}
    - name: The incident is completed
      assert: {that: incident.stage == "completed"}
