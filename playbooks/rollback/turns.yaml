# Several incidents concern one Deployment.
- name: A rollback waits until the previous one is verified, unless that can never happen
  lab: rollback
  vars:
    moved: "{{ firing | combine({'startsAt': '2026-03-01T09:04:00Z'}) }}"
  tasks:
    - import_tasks: ../tasks/rollback/outage.yaml
      vars: {history: [bad, worse]}
    - import_tasks: ../tasks/rollback/alert.yaml
    - service: {name: executor, state: restarted, env: {CYBERGUARD_EXECUTION_MODE: simulation}}
    - import_tasks: ../tasks/rollback/propose.yaml
    - name: An executor that only simulates refuses the proposal, and says why
      assert: {that: action.status == 409 and action.json.error == "executor_simulates"}
    - service: {name: executor, state: restarted, env: {CYBERGUARD_EXECUTION_MODE: lab}}

    - fault: {id: proposal, link: gateway->executor, match: {path: /actions/propose}, do: late}
    - import_tasks: ../tasks/rollback/propose.yaml
    - set_fact: {first: "{{ incident_id }}", unanswered: "{{ action }}"}

    - import_tasks: ../tasks/rollback/alert.yaml
      vars: {alerts: ["{{ moved }}"]}
    - import_tasks: ../tasks/rollback/propose.yaml
    - set_fact: {second: {id: "{{ incident_id }}", action: "{{ action }}"}, incident_id: "{{ first }}"}

    - name: The first incident's proposal arrives after the second's
      fault: {release: proposal}
    - import_tasks: ../tasks/rollback/propose.yaml
    - import_tasks: ../tasks/rollback/approve.yaml
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - name: The first rollback is approved, but waits while the second proposal is open
      assert:
        that:
          - unanswered.json.error == "executor_unavailable"
          - rollback.status == 409 and rollback.json.error == "rollback_in_progress"
          - patches == []

    - import_tasks: ../tasks/rollback/operator.yaml
      vars: {verb: deny, action: "{{ second.action }}"}
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - set_fact: {incident_id: "{{ second.id }}"}
    - import_tasks: ../tasks/rollback/propose.yaml
    - name: Once the second proposal is denied, the first rollback runs and the second incident waits
      assert:
        that:
          - rollback.json.decision == "rolled_back"
          - action.json.error == "rollback_in_progress" and action.json.incident_id == first

    - import_tasks: ../tasks/rollback/rolled-out.yaml
    - import_tasks: ../tasks/rollback/failing.yaml
    - name: Before any verdict, the administrator renames the alert
      file: {service: gateway, path: policy.toml}
      register: policy
    - file: {service: gateway, path: renamed.toml, content: "{{ policy.text | replace('PaymentsFailing', 'Declines') }}"}
    - service: {name: gateway, state: restarted, env: {CYBERGUARD_POLICY: renamed.toml}}
    - import_tasks: ../tasks/rollback/verify.yaml
      vars: {incident_id: "{{ first }}"}
    - import_tasks: ../tasks/rollback/alert.yaml
      vars:
        alerts: ["{{ firing | combine({'fingerprint': 'b2', 'labels': firing.labels | combine({'alertname': 'Declines'})}) }}"]
    - import_tasks: ../tasks/rollback/propose.yaml
    - name: The first rollback can no longer be verified, so the next incident is refused only for lack of an earlier revision
      assert:
        that:
          - recovery.json.error == "policy_changed"
          - action.json.error == "no_earlier_revision"
