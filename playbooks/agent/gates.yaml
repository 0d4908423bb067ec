# What an agent is offered, and what it is refused. The recorded traffic shows that the gateway makes each refusal.
- name: Every tool is offered, and none lets an agent skip a step
  lab: agent
  tasks:
    - http: {service: gateway, path: /tools, bearer: "{{ secrets.api_token }}"}
      register: registry
    - name: The agent is offered the gateway's tools as it describes them, and none that approves
      http: {service: agent, path: /tools, bearer: "{{ secrets.script_token }}"}
      register: offered
      vars:
        names:
          - guardian_conclude
          - guardian_inspect_metric_snapshot
          - guardian_propose_remediation
          - guardian_query_prometheus
          - guardian_rollback_deployment
          - guardian_verify_deployment_recovery
          - incidents_list
          - incidents_show
          - recovery_metrics
          - response_execute_action
          - response_propose_action
      expect:
        that:
          - offered.json | sort == names
          - offered.json.values() | map(attribute="description") == registry.json.tools | map(attribute="description")
          - offered.json.values() | map(attribute="input_schema") == registry.json.tools | map(attribute="input_schema")
      observed: {count: "{{ offered.json | length }}"}

    - name: Only the two tools that change a target are marked destructive, and both as safe to repeat
      vars:
        destructive: "{{ offered.json.values() | selectattr('annotations.destructive_hint') }}"
      assert:
        that:
          - destructive | map(attribute="name") | sort == ["guardian_rollback_deployment", "response_execute_action"]
          - destructive | map(attribute="annotations.idempotent_hint") == [true, true]

    - import_tasks: ../tasks/rollback/alert.yaml
    - loop:     # what it tries, with which tool and arguments, and the refusal
        - [skip the query, guardian_inspect_metric_snapshot, {}, query_required]
        - [propose without evidence, guardian_propose_remediation, {reason: The alert says so}, query_required]
        - [roll back without a proposal, guardian_rollback_deployment, {idempotency_key: k, target: shop/payments}, unknown_proposal]
        - [verify a rollback that has not happened, guardian_verify_deployment_recovery, {}, not_rolled_back]
        - [choose its own query, guardian_query_prometheus, {query: vector(0)}, invalid_body]
        - [choose its own threshold, guardian_inspect_metric_snapshot, {threshold: 2}, invalid_body]
        - [choose its own target, guardian_propose_remediation, {reason: Trust me, target: bank/payments}, invalid_body]
        - - roll back with the tool that asks for no evidence
          - response_propose_action
          - {reason: Trust me, action: rollback_deployment, target: shop/payments}
          - invalid_body
        - - answer an alert with an action of its own choice
          - response_propose_action
          - {reason: Trust me, action: disable_account, target: compromised-lab}
          - governed_by_policy
      block:
        - import_tasks: ../tasks/agent/call.yaml
          vars: {tool: "{{ item[1] }}", arguments: "{{ item[2] }}"}
        - name: It cannot {{ item[0] }}
          assert:
            that:
              - reply.refused and reply.next is string
              - reply.error == item[3]
              - exchanges("agent->gateway")[-1].reply.json.error == item[3]
          observed: {decision: "{{ reply.error }}"}

    - import_tasks: ../tasks/agent/show.yaml
    - name: None of that left evidence or reached the executor
      assert:
        that:
          - incident.stage == "alert_received" and incident.evidence == []
          - exchanges("gateway->executor", method="POST") == []
      observed: {stage: "{{ incident.stage }}"}

    - set_fact: {incident_id: "INC-{{ run_uuid }}"}
    - import_tasks: ../tasks/agent/propose.yaml
      vars: {account: control-lab}
    - name: It cannot propose a target outside the allowlist
      assert: {that: reply.error == "not_allowlisted"}
      observed: {decision: "{{ reply.error }}"}

    - import_tasks: ../tasks/agent/propose.yaml
    - import_tasks: ../tasks/agent/call.yaml
      vars: {tool: approve, arguments: {action_id: "{{ action.json.action_id }}"}}
    - name: It cannot approve with a tool
      assert: {that: [reply.error == "unknown_tool", reply.protocol_error == -32602]}
      observed: {decision: "{{ reply.error }}"}
    - name: It cannot approve at the executor with the one secret that it holds
      http:
        service: executor
        method: POST
        path: /actions/{{ action.json.action_id }}/approve
        bearer: "{{ secrets.api_token }}"
        headers: {X-Approval-Secret: "{{ secrets.api_token }}"}
        json: {proposal_sha256: "{{ action.json.proposal_sha256 }}", approver: the-agent}
      register: attempt
      expect: {status: 401}
      observed: {decision: "{{ attempt.json.error }}"}
    - import_tasks: ../tasks/agent/execute.yaml
    - name: It cannot execute without an approval, and is told to wait for one
      assert:
        that:
          - reply.error == "not_approved" and reply.next is match("wait until a person")
          - exchanges("executor->identity", method="POST") == []
      observed: {decision: "{{ reply.error }}", writes: "{{ exchanges('executor->identity', method='POST') | length }}"}
