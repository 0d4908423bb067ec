# Ordinary queries look back in time, so they go on failing for a while after the outage has ended.
- name: A query whose window still includes the outage delays the verdict, and causes no rollback
  lab: rollback
  tasks:
    - tags: ratio
      block:
        - import_tasks: ../tasks/rollback/policy.yaml
          vars: {query: "sum(rate(payments_succeeded[4s])) / sum(rate(payments_attempted[4s]))"}
        - import_tasks: ../tasks/rollback/outage.yaml
        - {http: {service: prometheus, path: /api/v1/status/buildinfo}, register: build}
        - name: Wait until Prometheus has a rate, which version 2 gives with a note on the counter's name
          http: {service: prometheus, path: /api/v1/query, query: {query: "rate(payments_attempted[4s])"}}
          until:
            - pods[0] in response.text
            - "'PromQL info:' in response.text or not build.json.data.version.startswith('2.')"
        - import_tasks: ../tasks/rollback/alert.yaml
        - import_tasks: ../tasks/rollback/propose.yaml
        - name: The note does not block the proposal
          assert: {that: action.status == 200}
        - import_tasks: ../tasks/rollback/approve.yaml
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - import_tasks: ../tasks/rollback/verify.yaml
        - name: The verification waits until the outage has left the window
          assert: {that: recovery.json.decision == "recovered"}

    - tags: five-minutes
      block:
        - import_tasks: ../tasks/rollback/policy.yaml
          vars: {query: "avg(avg_over_time({{ series }}[5m]))"}
        - import_tasks: ../tasks/rollback/approved.yaml
          vars: {history: [unwatched, good, bad]}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - import_tasks: ../tasks/rollback/keep-verifying.yaml
          vars: {reasons: [outage_in_window], arguments: {wait_seconds: 0.25}, calls: 200}
        - import_tasks: ../tasks/rollback/propose.yaml
        - name: Within a five-minute window there is no verdict, and the good revision is not rolled back in turn
          assert:
            that:
              - recovery.json.decision == "inconclusive"
              - action.json.error == "rollback_in_progress"

    - tags: fixed-by-hand
      block:
        - import_tasks: ../tasks/rollback/policy.yaml
          vars: {query: "avg(avg_over_time({{ series }}[5m]))"}
        - import_tasks: ../tasks/rollback/start-over.yaml
        - import_tasks: ../tasks/rollback/outage.yaml
          vars: {history: [bad]}
        - import_tasks: ../tasks/rollback/alert.yaml
        - loop: [unwatched, good]     # the first has no samples, as any Pod has until its first scrape
          loop_control: {loop_var: revision}
          block:
            - import_tasks: ../tasks/rollback/ship.yaml
            - name: Wait until the fix has been scraped
              when: revision == "good"
              http: {service: prometheus, path: /api/v1/query, query: {query: "{{ series }} == 1"}}
              until: pods[0] in response.text
            - import_tasks: ../tasks/rollback/propose.yaml
            - import_tasks: ../tasks/rollback/observe.yaml
            - name: A fix that someone has just deployed is not rolled back ({{ revision }})
              assert: {that: [action.status == 409, incident.stage_reason == "outage_in_window"]}

    - tags: fix-rolling-out
      block:
        - import_tasks: ../tasks/rollback/policy.yaml
          vars: {query: "min({{ series }})"}
        - import_tasks: ../tasks/rollback/start-over.yaml
        - import_tasks: ../tasks/rollback/outage.yaml
          vars: {history: [bad]}
        - import_tasks: ../tasks/rollback/alert.yaml
        - import_tasks: ../tasks/rollback/edit.yaml
          vars:
            spec:
              minReadySeconds: 300    # so the bad Pod stays
              template:
                spec: {containers: [{name: payments, image: "payments:good", env: [{name: FEE_PERCENT, value: "2.9"}]}]}
        - name: Wait until the fix passes, beside the bad Pod
          http: {service: prometheus, path: /api/v1/query, query: {query: "{{ series }} == 1"}}
          until: response.json.data.result | length == 1
          retries: 600
        - import_tasks: ../tasks/rollback/propose.yaml
        - import_tasks: ../tasks/rollback/observe.yaml
        - name: A fix that is still rolling out is not rolled back to the bad image
          assert: {that: [action.status == 409, incident.stage_reason == "outage_in_window"]}

    - tags: surviving-pod
      block:
        - import_tasks: ../tasks/rollback/policy.yaml
          vars: {query: "avg(avg_over_time({{ series }}[5m]))"}
        - import_tasks: ../tasks/rollback/start-over.yaml
        - import_tasks: ../tasks/rollback/outage.yaml
          vars: {history: [bad]}
        - import_tasks: ../tasks/rollback/stuck.yaml
          vars: {revision: stuck}
        - import_tasks: ../tasks/rollback/alert.yaml
        - import_tasks: ../tasks/rollback/propose.yaml
        - import_tasks: ../tasks/rollback/approve.yaml
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - import_tasks: ../tasks/rollback/keep-verifying.yaml
          vars: {reasons: [outage_in_window], arguments: {wait_seconds: 0.25}, calls: 200}
        - name: A Pod that ran through the outage gets the same window for its own series
          assert: {that: [recovery.json.decision == "inconclusive", "pods[0] in recovery.json.detail"]}

    - tags: still-failing
      block:
        - import_tasks: ../tasks/rollback/policy.yaml
          vars: {query: "avg(avg_over_time({{ series }}[2s])) / 2"}
        - import_tasks: ../tasks/rollback/approved.yaml
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - import_tasks: ../tasks/rollback/verify.yaml
        - name: A query that still fails after its window has passed means not recovered
          assert:
            that:
              - recovery.json.decision == "not_recovered"
              - recovery.json.evidence.source.evaluations[-1].at > recovery.json.evidence.source.rollout_seen_at + 2

    # Last, since Prometheus goes on serving that Pod's sample for five minutes.
    - tags: departed-pod
      block:
        - import_tasks: ../tasks/rollback/policy.yaml
          vars: {query: "min({{ series }})"}
        - import_tasks: ../tasks/rollback/approved.yaml
          vars: {history: [good, lingering]}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - import_tasks: ../tasks/rollback/keep-verifying.yaml
          vars: {reasons: [outage_in_window], arguments: {wait_seconds: 0.25}, calls: 200}
        - name: The last sample of a Pod that is gone does not fail the rollback
          assert: {that: recovery.json.decision == "inconclusive"}
