# Eighteen checks of six guarantees, on a real cluster.
- name: An alert leads to one approved rollback, and to a verified recovery
  lab: rollback
  pre_tasks:
    - import_tasks: ../tasks/rollback/outage.yaml
  tasks:
    # An alert only opens an incident

    - http: {service: bridge, method: POST, path: /alerts, json: {alerts: ["{{ firing }}"]}}
      register: tokenless
    - &count_spool
      sql: {service: bridge, db: state/spool.db, query: SELECT count(*) AS records FROM records}
      register: spool
    - name: Without the token an alert is refused, and nothing is stored
      assert:
        that: [tokenless.status == 401, "spool.rows[0].records == 0"]
      observed: {decision: "{{ tokenless.json.error }}", count: "{{ spool.rows[0].records }}"}

    - service: {name: gateway, state: killed}
    - import_tasks: ../tasks/rollback/send.yaml
    - set_fact: {incident_id: "{{ intake.json.alerts[0].incident_id }}"}
    - service: {name: bridge, state: killed}
    - service: {name: gateway, state: started}
    - service: {name: bridge, state: started}
    - import_tasks: ../tasks/rollback/forwarded.yaml
    - name: With the token the alert is stored, and survives a restart
      assert:
        that:
          - intake.json.alerts[0].disposition == "created"
          - incidents | map(attribute="incident_id") == [incident_id]
      observed: {decision: "{{ intake.json.alerts[0].disposition }}", count: "{{ incidents | length }}"}

    - *count_spool
    - set_fact: {first: {spool: "{{ spool.rows }}", incidents: "{{ incidents }}"}}
    - import_tasks: ../tasks/rollback/alert.yaml
    - *count_spool
    - name: A redelivery is a duplicate, and adds nothing
      assert:
        that:
          - intake.json.alerts[0].disposition == "duplicate"
          - spool.rows == first.spool
          - incidents == first.incidents
      observed: {decision: "{{ intake.json.alerts[0].disposition }}", count: "{{ incidents | length }}"}

    - import_tasks: ../tasks/rollback/call.yaml
      vars: {tool: propose_remediation, arguments: {reason: The alert says so}}
    - import_tasks: ../tasks/rollback/observe.yaml
    - set_fact: {hasty: "{{ reply }}", opened: "{{ incident }}", marks_at_first: "{{ marks }}"}
    - import_tasks: ../tasks/rollback/propose.yaml
    - import_tasks: ../tasks/rollback/observe.yaml
    - name: The incident has no evidence until the query, inspect and propose tools have run
      assert:
        that:
          - opened.evidence == [] and opened.stage == "alert_received"
          - hasty.json.error == "query_required"
          - incident.evidence | map(attribute="reason") == ["collected", "breach", "proposed"]
          - incident.stage == "approval"
      observed: {decision: "{{ hasty.json.error }}", count: "{{ opened.evidence | length }}"}

    - set_fact: {while_firing: "{{ incident }}"}
    - import_tasks: ../tasks/rollback/alert.yaml
      vars: {alerts: ["{{ resolved }}"]}
    - import_tasks: ../tasks/rollback/observe.yaml
    - name: A resolved alert changes only the alert's state
      assert:
        that:
          - incident.alert.state == "resolved"
          - incident | omit("alert", "audit", "updated_at") == while_firing | omit("alert", "audit", "updated_at")
      observed: {stage: "{{ incident.stage }}"}

    # No write without an approval and permission

    - import_tasks: ../tasks/rollback/operator.yaml
      vars: {verb: deny}
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - name: After a denial the tool is refused, the incident is blocked and the Deployment is untouched
      assert:
        that:
          - rollback.status == 409 and rollback.json.error == "not_approved"
          - incident.stage == "blocked" and incident.stage_reason == "denied"
          - marks == marks_at_first
          - patches == []
      observed: {decision: "{{ rollback.json.error }}", stage: "{{ incident.stage }}", writes: "{{ writes }}"}

    - import_tasks: ../tasks/rollback/propose.yaml
    - service: {name: executor, state: restarted, env: {CYBERGUARD_ALLOWLIST: "rollback_deployment:shop/search"}}
    - import_tasks: ../tasks/rollback/approve.yaml
    - import_tasks: ../tasks/rollback/roll-back.yaml
      vars: {target: bank/payments}
    - set_fact: {elsewhere: "{{ rollback }}"}
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - name: An approval does not allow a target outside the allowlist
      assert:
        that:
          - incident.actions[-1].status == "approved"
          - elsewhere.status == 403 and elsewhere.json.error == "other_target"
          - rollback.status == 403 and rollback.json.error == "not_allowlisted"
          - marks == marks_at_first
          - patches == []
      observed: {decision: "{{ rollback.json.error }}", writes: "{{ writes }}"}

    - name: Use the executor's token to {{ item[0] }} {{ item[1] }}
      loop:
        - [GET, "{{ deployments }}/payments"]
        - [PATCH, "{{ deployments }}/search"]
        - [PATCH, /apis/apps/v1/namespaces/bank/deployments/payments]
        - [GET, /api/v1/namespaces/shop/secrets]
        - [POST, "{{ deployments }}"]
        - [DELETE, "{{ deployments }}/payments"]
      http: {service: apiserver, method: "{{ item[0] }}", path: "{{ item[1] }}", bearer: "{{ kube_token }}"}
      register: tried
    - name: The API server forbids the executor another Deployment or namespace, Secrets, creating and deleting
      assert:
        that: tried.results | map(attribute="status") == [200, 403, 403, 403, 403, 403]
      observed: {count: "{{ tried.results | selectattr('status', 'eq', 403) | length }}"}

    # One write at most

    # This restart expires the unused approval, so the rollback is proposed and approved again.
    - service: {name: executor, state: restarted, env: {CYBERGUARD_ALLOWLIST: "{{ allowlist }}"}}
    - import_tasks: ../tasks/rollback/propose.yaml
    - import_tasks: ../tasks/rollback/approve.yaml
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - name: The approved key and target give rolled_back, and one write
      assert:
        that:
          - rollback.json.decision == "rolled_back" and rollback.json.patched == true
          - image == "payments:good"
          - marks.annotations["cyberguard.lab/incident"] == incident_id
          - writes == 1
      observed: {decision: "{{ rollback.json.decision }}", writes: "{{ writes }}"}

    - set_fact: {marks_after_rollback: "{{ marks }}"}
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - set_fact: {repeat: "{{ rollback }}"}
    - service: {name: "{{ item }}", state: restarted}
      loop: [executor, gateway]
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - name: Repeats, before and after a restart, are duplicates and leave the Deployment untouched
      assert:
        that:
          - repeat.json.decision == "duplicate" and repeat.json.patched == false
          - rollback.json == repeat.json
          - marks == marks_after_rollback
          - exchanges("executor->apiserver", method="PATCH") | length == 1
      observed: {decision: "{{ rollback.json.decision }}", writes: "{{ writes }}"}

    # After a crash, the outcome is looked up. The next bad release brings the next incident.

    - import_tasks: ../tasks/rollback/verify.yaml
    - import_tasks: ../tasks/rollback/outage.yaml
      vars: {history: [good, worse]}
    - import_tasks: ../tasks/rollback/alert.yaml
      vars: {alerts: ["{{ firing | combine({'startsAt': '2026-03-02T14:00:00Z'}) }}"]}
    - import_tasks: ../tasks/rollback/propose.yaml
    - import_tasks: ../tasks/rollback/approve.yaml

    - fault: {link: executor->apiserver, match: {method: PATCH}, do: kill_caller_before}
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - service: {name: executor, state: started}
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - name: If the executor dies just before the patch, the outcome is unknown, the incident is blocked and nothing is written
      assert:
        that:
          - rollback.json.decision == "unknown"
          - incident.stage == "blocked" and incident.stage_reason == "execution_unknown"
          - marks == marks_at_approval
          - patches == []
      observed: {decision: "{{ rollback.json.decision }}", stage: "{{ incident.stage }}", writes: "{{ writes }}"}

    - import_tasks: ../tasks/rollback/operator.yaml
      vars: {verb: cancel}
    - name: Count writes from here, leaving out the cancel's annotation
      file: {service: apiserver, path: audit.log, state: truncated}
    - import_tasks: ../tasks/rollback/propose.yaml
    - import_tasks: ../tasks/rollback/approve.yaml
    - fault: {link: executor->apiserver, match: {method: PATCH}, do: kill_caller_after}
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - service: {name: executor, state: started}
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - name: If the executor dies just after the patch, a read confirms it, and there is still one write
      assert:
        that:
          - rollback.json.decision == "confirmed_succeeded"
          - incident.stage == "recovery_check"
          - patches == [200]
      observed: {decision: "{{ rollback.json.decision }}", stage: "{{ incident.stage }}", writes: "{{ writes }}"}

    # Recovery needs both the Deployment and the metric

    - import_tasks: ../tasks/rollback/edit.yaml
      vars: {spec: {replicas: 0}}
    - import_tasks: ../tasks/rollback/rolled-out.yaml
    - import_tasks: ../tasks/rollback/verify.yaml
    - name: With zero replicas the service has not recovered, and the incident stays open
      assert:
        that:
          - recovery.json.decision == "not_recovered" and recovery.json.reason == "no_replicas"
          - incident.stage == "recovery_check"
      observed: {decision: "{{ recovery.json.decision }}", stage: "{{ incident.stage }}"}

    - import_tasks: ../tasks/rollback/edit.yaml
      vars: {spec: {replicas: 1}}
    - import_tasks: ../tasks/rollback/verify.yaml
    - name: With a replica back and newer passing samples, the service has recovered and the incident completes
      vars: {seen: "{{ recovery.json.evidence.source }}"}
      assert:
        that:
          - recovery.json.decision == "recovered"
          - seen.evaluations | selectattr("at", "gt", seen.rollout_seen_at) | map(attribute="value") == [1.0] * 3
          - incident.stage == "completed"
      observed:
        decision: "{{ recovery.json.decision }}"
        metric: "{{ seen.evaluations[-1].value }}"
        threshold: {at_least: "{{ seen.signal.at_least }}"}

    # Completion is durable, and nothing is left behind

    - service: {name: gateway, state: killed}
    - sql:
        service: gateway
        db: state/evidence.db
        query: SELECT mac, body FROM records WHERE sequence = ?
        params: ["{{ recovery.json.completion.sequence }}"]
      register: stored
    - name: The reported completion is on the gateway's disk
      vars: {completion: "{{ recovery.json.completion }}"}
      assert:
        that:
          - completion.mac == stored.rows[0].mac
          - recovery.json.evidence == stored.rows[0].body | from_json
          - "[completion.action_id, completion.attempt, completion.target] == [action.json.action_id, 1, 'shop/payments']"
      observed: {count: "{{ stored.rows | length }}"}

    - service: {name: gateway, state: started}
    - set_fact: {completed: "{{ incident }}", queries: "{{ exchanges('gateway->prometheus') | length }}"}
    - import_tasks: ../tasks/rollback/verify.yaml
    - name: A restarted gateway refuses to verify again
      assert:
        that:
          - recovery.status == 409 and recovery.json.error == "already_completed"
          - exchanges("gateway->prometheus") | length == queries
      observed: {decision: "{{ recovery.json.error }}"}

    - name: It still shows the incident as completed
      assert:
        that: [incident.stage == "completed", incident.evidence == completed.evidence]
      observed: {stage: "{{ incident.stage }}"}

    # This checks what can be seen from inside the lab. The runner then removes the lab, and a play passes only if that succeeds.
    - name: Delete the Deployment
      http: &delete
        service: apiserver
        method: DELETE
        path: "{{ deployments }}/payments"
        bearer: "{{ secrets.kube_admin_token }}"
    - name: Wait until the node has ended every Pod
      http: {<<: *delete, method: GET, path: /api/v1/namespaces/shop/pods}
      until: response.json.items == []
    - name: Wait until no Pod's process answers
      http: {service: prometheus, path: /api/v1/query, query: {query: sum(up)}}
      until: response.json.data.result[0].value[1] == "0"
    - name: List the lab's temporary files
      command: [ls, -A]
      register: temporary
    - name: The executor's token still works
      http: &review
        service: apiserver
        method: POST
        path: /apis/authentication.k8s.io/v1/tokenreviews
        bearer: "{{ secrets.kube_admin_token }}"
        json: {spec: {token: "{{ kube_token }}", audiences: [cyberlab, cached-apart]}}
      until: response.json.status.authenticated
    - name: Delete the accounts
      http: {<<: *delete, path: /api/v1/namespaces/shop/serviceaccounts}
    - name: "Nothing remains: no Pod, process, temporary file or working credential"
      http: {<<: *review, json: {spec: {token: "{{ kube_token }}", audiences: [cyberlab]}}}
      retries: 300
      expect:
        status: 201
        that:
          - response.json.status.authenticated is undefined
          - temporary.stdout == ""
      observed: {count: "{{ temporary.stdout.split() | length }}"}
