- name: Two runs of one incident do not share evidence
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: verified, reason: target_refused}
    - set_fact: {first: "{{ action }}"}

    - vars: {run: second-run, key: disable-2}
      block:
        - name: The second run cannot verify the first run's action
          import_tasks: ../tasks/verify.yaml
          vars: {verdict: inconclusive, reason: other_run}
        - import_tasks: ../tasks/approved-disable.yaml
        - name: The account is disabled already
          import_tasks: ../tasks/ask.yaml
          vars: {to: execute, gives: execution_rejected}
        - name: The locked account does not verify the second run's action
          import_tasks: ../tasks/verify.yaml
          vars: {verdict: inconclusive, reason: action_not_active}
        - name: The second run's export holds its own records
          import_tasks: ../tasks/export.yaml
          vars:
            shows:
              actions: [{action_id: "{{ action.json.action_id }}", verification_status: not_applicable}]
              evidence: [{reason: other_run}, {reason: action_not_active}]

    - name: The first run's export is as it was
      import_tasks: ../tasks/export.yaml
      vars:
        shows:
          actions: [{action_id: "{{ first.json.action_id }}", verification_status: verified}]
          evidence: [{verdict: verified}]
    - assert:
        that: "'second-run' not in export.text"
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 2, applied: [disable]}

- name: A verification request with two different run IDs is refused
  lab: identity
  tasks:
    - import_tasks: ../tasks/disabled.yaml
    - name: The request is refused
      http:
        service: gateway
        method: POST
        path: /tools/recovery/metrics
        bearer: "{{ secrets.api_token }}"
        json:
          incident_id: "{{ incident_id }}"
          scenario_id: lab_identity
          run_id: "{{ run_id }}"
          arguments: {action_id: "{{ action.json.action_id }}", run_id: another-run}
      expect:
        status: 422
        json: {error: conflicting_run_ids}
        that: exchanges("gateway->identity") == []
    - import_tasks: ../tasks/export.yaml
      vars: {shows: {evidence: []}}
