# One action with nothing going wrong: it is proposed, approved, applied, verified and undone.
- name: An account is disabled, verified and restored
  lab: identity
  tasks:
    - name: The target has access
      http: &target_tries
        service: identity
        path: /access
        query: {nonce: lifecycle}
        bearer: "{{ secrets.target_token }}"
      register: before
      expect:
        status: 200
        json: {account: compromised-lab, decision: allowed}

    - name: The proposal is bound to run and environment
      http:
        service: executor
        method: POST
        path: /actions/propose
        bearer: "{{ secrets.executor_token }}"
        json:
          incident_id: "{{ incident_id }}"
          run_id: "{{ run_id }}"
          action: disable_account
          target: compromised-lab
          reason: Its credentials were seen in a paste
          idempotency_key: disable-1
          model_mode: deterministic
      register: action
      expect:
        status: 200
        json:
          status: pending_approval
          proposal:
            run_id: "{{ run_id }}"
            target: compromised-lab
            binding: {environment_id: "{{ before.json.environment_id }}", execution: real}
        that: response.json.proposal_sha256 == response.json.proposal | digest

    - name: Execute before approval is refused
      http: &execute
        service: executor
        method: POST
        path: /actions/{{ action.json.action_id }}/execute
        bearer: "{{ secrets.executor_token }}"
      expect:
        status: 409
        json: {error: not_approved}
        that: exchanges("executor->identity", method="POST") == []

    - name: Verification before execution is inconclusive
      http: &verify
        service: gateway
        method: POST
        path: /tools/recovery/metrics
        bearer: "{{ secrets.api_token }}"
        json: &verification
          incident_id: "{{ incident_id }}"
          run_id: "{{ run_id }}"
          scenario_id: lab_identity
          arguments: {action_id: "{{ action.json.action_id }}"}
      expect:
        status: 200
        json: {verdict: inconclusive, reason: action_not_active}

    - name: The approval is bound to the proposal
      http:
        <<: *execute
        path: /actions/{{ action.json.action_id }}/approve
        headers: &approver
          X-Approval-Secret: "{{ secrets.approval_secret }}"
        json: {proposal_sha256: "{{ action.json.proposal_sha256 }}", approver: lab-harness}
      expect:
        status: 200
        json:
          status: approved
          approval: {proposal_sha256: "{{ action.json.proposal_sha256 }}", approver: lab-harness}

    - name: Execution is applied, and verification pending
      http: *execute
      register: executed
      expect:
        status: 200
        json: {status: executed, result: applied, verification_status: pending}

    - name: The gateway's own probes verify it
      http: *verify
      expect:
        status: 200
        json: {verdict: verified, execution: real, verification_scope: point_in_time_lab_access}
        that: exchanges("gateway->identity") | map(attribute="status") == [403, 200]

    - name: Verification under another run ID is inconclusive
      http:
        <<: *verify
        json: {<<: *verification, run_id: another-run}
      expect:
        status: 200
        json: {verdict: inconclusive, reason: other_run}

    - name: Execute again changes nothing
      http: *execute
      expect:
        status: 200
        that:
          - response.json == executed.json
          - exchanges("executor->identity", method="POST") | length == 1

    - name: Rollback without the approval secret is refused
      http: &rollback
        <<: *execute
        path: /actions/{{ action.json.action_id }}/rollback
        json: {attempt: 1, approver: lab-harness, reason: The password was reset}
      expect:
        status: 403
        that: exchanges("executor->identity", method="POST") | length == 1

    - name: Rollback with the approval secret succeeds
      http: {<<: *rollback, headers: *approver}
      expect:
        status: 200
        json: {status: rolled_back}

    - name: The target has access again
      http: *target_tries
      expect:
        status: 200
        json: {account: compromised-lab, decision: allowed}

    - name: The control account has access
      http: {<<: *target_tries, bearer: "{{ secrets.control_token }}"}
      expect:
        status: 200
        json: {account: control-lab, decision: allowed}

    - name: Verification after rollback is inconclusive
      http: *verify
      expect:
        status: 200
        json: {verdict: inconclusive, reason: action_not_active}

    - name: The ledger is valid
      http: {service: executor, path: /audit/verify, bearer: "{{ secrets.audit_reader_token }}"}
      expect:
        status: 200
        json: {valid: true, length: 6}

    - name: The ledger holds exactly the expected events
      http: {service: executor, path: /audit/records, bearer: "{{ secrets.audit_reader_token }}"}
      expect:
        status: 200
        json:
          records:
            - record: {event: proposed}
            - record: {event: approved}
            - record: {event: execution_dispatched}
            - record: {event: executed}
            - record: {event: rollback_dispatched}
            - record: {event: rolled_back}

    - name: The export holds only this run, and matches its digest
      http:
        service: gateway
        path: /incidents/{{ incident_id }}/runs/{{ run_id }}
        bearer: "{{ secrets.api_token }}"
      expect:
        status: 200
        json:
          run_id: "{{ run_id }}"
          evidence: [{verdict: inconclusive}, {verdict: verified}, {verdict: inconclusive}]
          actions: [{status: rolled_back, verification_status: not_applicable}]
        that:
          - "'another-run' not in response.text"
          - response.json.export_sha256 == response.json | omit("export_sha256") | digest
