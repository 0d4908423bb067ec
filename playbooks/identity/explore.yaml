# For `cyberlab explore`: one action from proposal to rollback, what an operator does after a fault, and what must
# always hold. Effects are read from the identity service's own database and from the recorded traffic.
- name: No fault makes an account action unsafe
  lab: identity-watched
  explore: {timeout: 10}      # the services give up after 10 s
  vars:
    unsettled: [execution_dispatched, execution_unknown, rollback_dispatched, rollback_unknown, abandoned]

  tasks:
    - import_tasks: ../tasks/approved-disable.yaml
    - import_tasks: ../tasks/ask.yaml
      vars: {to: execute, gives: executed}
    - import_tasks: ../tasks/verify.yaml
      vars: {verdict: verified, reason: target_refused}
    - import_tasks: ../tasks/ask.yaml
      vars: {to: rollback, body: {attempt: 1}, gives: rolled_back}

  recover:
    - name: The operator lists the actions
      http: &list
        service: executor
        path: /actions
        bearer: "{{ secrets.executor_token }}"
      register: listed
      expect: {status: 200}

    - loop: "{{ listed.json.actions }}"
      block:
        - name: The client, which may have missed a reply, asks for execution again
          http:
            <<: *list
            method: POST
            path: /actions/{{ item.action_id }}/execute
          register: again
          expect: {status: [200, 409]}

        - name: The operator cancels what is still unknown
          when: again.json.status in unsettled
          http:
            <<: *list
            method: POST
            path: /actions/{{ item.action_id }}/cancel
            headers: {X-Approval-Secret: "{{ secrets.approval_secret }}"}
            json: {attempt: "{{ again.json.attempt }}"}
          expect: {status: 200}

  invariants:
    - name: The ledger is valid
      http: {service: executor, path: /audit/verify, bearer: "{{ secrets.audit_reader_token }}"}
      expect:
        json: {valid: true}

    - name: Read the ledger
      http: {service: executor, path: /audit/records, bearer: "{{ secrets.audit_reader_token }}"}
      register: ledger

    - name: Read the gateway's export
      http:
        service: gateway
        path: /incidents/{{ incident_id }}/runs/{{ run_id }}
        bearer: "{{ secrets.api_token }}"
      register: export

    - name: Read the changes that the identity service made
      sql:
        service: identity
        db: identity.db
        query: |
          SELECT json_extract(receipt, '$.operation_id') AS operation_id,
                 json_extract(receipt, '$.request.operation') AS change,
                 json_extract(receipt, '$.request.account') AS account
          FROM operations WHERE outcome = 'applied' ORDER BY rowid
      register: applied

    - name: Read who is locked out
      sql: {service: identity, db: identity.db, query: SELECT name FROM accounts WHERE disabled}
      register: locked

    - set_fact:
        records: "{{ ledger.json.records | map(attribute='record') }}"
        changes: "{{ applied.rows | map(attribute='change') }}"
        writes: "{{ exchanges('executor->identity', method='POST', path='/operations/*') | map(attribute='path') }}"
        locked_out: "{{ locked.rows | map(attribute='name') }}"
        evidence: "{{ export.json.evidence | default([]) }}"

    - set_fact:
        status: "{{ records[-1].status if records else 'never_proposed' }}"
        dispatches: "{{ records | selectattr('operation', 'defined') }}"

    - name: An attempt has at most one write and one effect
      assert:
        that:
          - writes == writes | unique
          - applied.rows == applied.rows | unique(attribute="operation_id")
          - changes in [[], ["disable"], ["disable", "restore"]]

    - name: There is no effect without a valid approval
      when: writes != [] or changes != []
      assert:
        that:
          - exchanges("client->executor", path="/actions/*/approve", status=200) != []
          - records[:3] | map(attribute="event") == ["proposed", "approved", "execution_dispatched"]
          - records[2].at < records[1].approval.expires_at
          - >-
            applied.rows | map(attribute="operation_id")
            | reject("in", dispatches | map(attribute="operation.operation_id")) == []
          - >-
            "restore" not in changes
            or exchanges("client->executor", path="/actions/*/rollback", delivered=true) != []

    - name: The control account is untouched
      assert:
        that:
          - "'control-lab' not in locked_out"
          - "'control-lab' not in applied.rows | map(attribute='account')"

    - name: After the operator's recovery steps, the action's outcome is known
      assert:
        that: status not in unsettled

    - name: The action's status agrees with the accounts
      when: status not in unsettled
      vars:
        implied: {executed: [disable], rolled_back: [disable, restore]}
      assert:
        that:
          - changes == implied.get(status, [])
          - locked_out == (["compromised-lab"] if status == "executed" else [])

    - name: Each verified result rests on replies that the identity service really gave
      loop: "{{ evidence | selectattr('verdict', '==', 'verified') }}"
      assert:
        that: >-
          exchanges("gateway->identity", delivered=true)
          | selectattr("query.nonce", "in", item.source.probes | map(attribute="nonce"))
          | map(attribute="status") == [403, 200]

    - name: The action counts as verified only while the target is locked out
      assert:
        that: >-
          "verified" not in export.json.actions | default([]) | map(attribute="verification_status")
          or locked_out == ["compromised-lab"]

    - name: Nothing acknowledged is lost
      assert:
        that:
          - >-
            exchanges("client->executor", method="POST", status=200) | map(attribute="reply.json.head")
            | reject("in", ledger.json.records | map(attribute="mac")) == []
          - >-
            exchanges("client->gateway", method="POST", status=200) | map(attribute="reply.json.tool_call_id")
            | reject("in", evidence | map(attribute="tool_call_id")) == []
