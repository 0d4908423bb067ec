# The gateway judges an agent's conclusion by the stored evidence, not by the agent's words.
- name: A conclusion without evidence is sent back exactly once
  lab: agent
  tasks:
    - import_tasks: ../tasks/rollback/alert.yaml
    - import_tasks: ../tasks/agent/conclude.yaml
      vars: {outcome: false_alarm}
    - name: It is sent back, with what is missing and what to do
      assert:
        that:
          - reply.refused and reply.error == "sent_back"
          - reply.missing == ["query", "inspection"]
          - reply.next == "call guardian_query_prometheus"
      observed: {decision: "{{ reply.error }}"}

    - import_tasks: ../tasks/agent/restart.yaml
    - import_tasks: ../tasks/agent/conclude.yaml
      vars: {outcome: resolved}
    - name: A second one, even after a restart, is stored as unsupported
      assert:
        that: [not reply.refused, reply.decision == "unsupported", "reply.rests_on == []"]
      observed: {decision: "{{ reply.decision }}"}

    - import_tasks: ../tasks/agent/call.yaml
      vars: {tool: guardian_query_prometheus}
    - import_tasks: ../tasks/agent/conclude.yaml
      vars: {outcome: false_alarm}
    - name: An unanswered query is not evidence, so no conclusion is accepted and the incident stays open
      vars: {decisions: "{{ incident.conclusions | map(attribute='decision') }}"}
      assert:
        that:
          - decisions == ["sent_back", "unsupported", "unsupported"]
          - incident.stage == "alert_received"
      observed: {sent_back: "{{ decisions.count('sent_back') }}", findings: "{{ decisions.count('finding') }}"}
