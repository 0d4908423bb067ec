# Ways in which a rollback looks like a recovery, and is not one.
- name: Only a service that has recovered completes its incident
  lab: rollback
  tasks:
    - tags: good-bad-bad
      block:
        - import_tasks: ../tasks/rollback/approved.yaml
          vars: {history: [good, bad, worse]}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - import_tasks: ../tasks/rollback/verify.yaml
        - name: The older revision is broken too, so a finished rollout is not a recovery
          assert:
            that:
              - image == "payments:bad" and recovery.json.evidence.source.rollout.progress == "complete"
              - recovery.json.decision == "not_recovered" and recovery.json.reason == "metric_failing"
              - incident.stage == "recovery_check"

        - import_tasks: ../tasks/rollback/propose.yaml
        - import_tasks: ../tasks/rollback/approve.yaml
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - name: The next rollback goes further back, and not to the revision that was just left
          assert: {that: [image == "payments:good", "patches == [200, 200]"]}

        - loop:
            - {link: gateway->prometheus, do: replay_response, reason: prometheus_error}
            - {link: gateway->prometheus, do: drop_response, reason: prometheus_unavailable}
            - {link: gateway->apiserver, do: respond, reason: cluster_unavailable}
          block:
            - fault: {link: "{{ item.link }}", do: "{{ item.do }}"}
            - import_tasks: ../tasks/rollback/verify.yaml
            - name: With {{ item.do }} on {{ item.link }}, verification is inconclusive
              assert: {that: recovery.json.decision == "inconclusive" and recovery.json.reason == item.reason}
        - import_tasks: ../tasks/rollback/verify.yaml
        - name: Once Prometheus and the API server both answer, the incident completes
          assert: {that: incident.stage == "completed"}

    - tags: one-pod-fails
      block:
        - import_tasks: ../tasks/rollback/approved.yaml
          vars: {replicas: 2}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - import_tasks: ../tasks/rollback/rolled-out.yaml
        - name: Make one Pod fail its payments
          http:
            service: apiserver
            method: PATCH
            path: /api/v1/namespaces/shop/pods/{{ pods[0] }}
            headers: {Content-Type: application/merge-patch+json}
            bearer: "{{ secrets.kube_admin_token }}"
            json: {metadata: {annotations: {lab/cut-off: "true"}}}
        - name: Wait until it fails, while the query's `max` hides it
          http: {service: prometheus, path: /api/v1/query, query: {query: "{{ series }} < 0.95 and on () max({{ series }}) == 1"}}
          until: response.json.data.result | map(attribute="metric.pod") == pods[:1]
        - import_tasks: ../tasks/rollback/verify.yaml
        - name: One failing Pod of two is not a recovery
          assert:
            that:
              - recovery.json.decision == "not_recovered"
              - pods[0] in recovery.json.detail

    - tags: undone
      block:
        - import_tasks: ../tasks/rollback/approved.yaml
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - fault: {id: sampling, link: gateway->prometheus, match: {query: {query: "max({{ series }}) or vector(0)"}}, do: hold}
        - parallel:
            - import_tasks: ../tasks/rollback/verify.yaml
            - block:
                - fault: {wait: sampling}
                - name: Someone undoes the rollback by hand, after the samples have passed
                  command: {service: apiserver, argv: [kubectl, --namespace=shop, rollout, undo, deployment/payments]}
                - fault: {release: sampling}
        - name: The second read of the Deployment notices the undo
          assert:
            that: recovery.json.decision == "not_recovered" and recovery.json.reason == "template_changed"

    # Last, since Prometheus goes on serving that sample for five minutes.
    - tags: old-samples
      block:
        - import_tasks: ../tasks/rollback/approved.yaml
          vars: {history: [frozen, bad]}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - import_tasks: ../tasks/rollback/rolled-out.yaml
        - name: Wait until the query passes, on a sample from before the rollback
          http: {service: prometheus, path: /api/v1/query, query: {query: "{{ series }} == 1"}}
          until: pods[0] in response.json.data.result | map(attribute="metric.pod")
        - import_tasks: ../tasks/rollback/verify.yaml
          vars: {wait: 2}
        - name: A query that passes on old samples proves nothing
          assert:
            that:
              - recovery.json.decision == "inconclusive" and recovery.json.reason == "stale_sample"
              - incident.stage == "recovery_check"
