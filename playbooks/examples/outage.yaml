# A real Deployment to look at: `cyberlab build programs`, then `cyberlab up examples/outage`. `--play 2` shows
# how it ends. The play sends the alert itself, unless you have Alertmanager and give `-e alertmanager=true`.
- name: A rollback awaits an operator
  lab: rollback
  pre_tasks: &proposed
    - import_tasks: ../tasks/rollback/outage.yaml
    - import_tasks: ../tasks/rollback/send.yaml
      when: not alertmanager | bool
      vars: {alerts: ["{{ firing | combine({'startsAt': rollout.json.metadata.creationTimestamp}) }}"]}
    - import_tasks: ../tasks/rollback/await-alert.yaml
      vars: {state: firing}
    - import_tasks: ../tasks/rollback/propose.yaml
  tasks:
    - import_tasks: ../tasks/rollback/observe.yaml
    - name: The incident awaits approval
      assert: {that: incident.stage == "approval"}

- name: A rollback is approved, applied and verified
  lab: rollback
  pre_tasks: *proposed
  tasks:
    - import_tasks: ../tasks/rollback/approve.yaml
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - import_tasks: ../tasks/rollback/verify.yaml
    - import_tasks: ../tasks/rollback/send.yaml
      when: not alertmanager | bool
      vars:
        times: {startsAt: "{{ incident.alert.starts_at }}", endsAt: "{{ recovery.json.evidence.collected_at }}"}
        alerts: ["{{ resolved | combine(times) }}"]
    - import_tasks: ../tasks/rollback/await-alert.yaml
      vars: {state: resolved}
    - name: The incident is completed
      assert: {that: incident.stage == "completed"}
