- name: An agent disables a real account once, though a reply is lost
  lab: agent
  tasks:
    - import_tasks: ../tasks/agent/propose.yaml
    - import_tasks: ../tasks/approve.yaml

    - fault: {link: agent->gateway, match: {path: /tools/response/execute_action}, do: drop_response}
    - import_tasks: ../tasks/agent/execute.yaml
    - name: The agent gets an error that says what to do, and the call is not sent again
      assert:
        that:
          - reply.refused and reply.error == "gateway_unavailable" and reply.next is match("try again")
          - exchanges("agent->gateway", path="/tools/response/execute_action") | length == 1

    - import_tasks: ../tasks/agent/execute.yaml
    - name: The agent's repeat finds it applied
      assert: {that: reply.result == "applied"}

    - import_tasks: ../tasks/agent/conclude.yaml
      vars: {outcome: resolved}
    - name: It cannot call the incident resolved before verification
      assert: {that: 'reply.missing == ["verification"]'}

    - import_tasks: ../tasks/agent/verify.yaml
      vars: {scenario: lab_identity}
    - set_fact: {verification: "{{ reply }}"}
    - import_tasks: ../tasks/agent/conclude.yaml
      vars: {outcome: resolved}
    - name: The accepted conclusion rests on the action and on the gateway's own probes
      assert:
        that:
          - reply.decision == "finding"
          - reply.rests_on == [action.json.action_id, verification.tool_call_id]
  invariants:
    - import_tasks: ../tasks/effects.yaml
      vars: {sent: 1, applied: [disable]}
