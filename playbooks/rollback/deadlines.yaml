# A Deployment goes on showing a missed progress deadline until the next rollout makes progress.
- name: A rollback fails on its own missed progress deadline, not on the bad release's
  lab: rollback
  tasks:
    - import_tasks: ../tasks/rollback/policy.yaml
      vars: {query: vector(0)}    # always a breach, since a Pod that never starts has no samples

    - tags: earlier
      block:
        - import_tasks: ../tasks/rollback/outage.yaml
          vars: {history: [bad]}
        - import_tasks: ../tasks/rollback/stuck.yaml
          vars: {revision: stuck}
        - import_tasks: ../tasks/rollback/alert.yaml
        - import_tasks: ../tasks/rollback/propose.yaml
        - import_tasks: ../tasks/rollback/approve.yaml
        - service: {name: controllers, state: paused}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - name: Make it look as if the controller has seen the patch, and made no progress yet
          http:
            service: apiserver
            method: PATCH
            path: "{{ deployments }}/payments/status"
            headers: {Content-Type: application/merge-patch+json}
            bearer: "{{ secrets.kube_admin_token }}"
            json: {status: {observedGeneration: "{{ marks.generation }}"}}
        - import_tasks: ../tasks/rollback/verify.yaml
          vars: {wait: 0}
        - name: The bad rollout's missed deadline does not fail the rollback
          assert:
            that:
              - "'ProgressDeadlineExceeded' in live.text"
              - recovery.json.decision == "inconclusive" and recovery.json.reason == "rollout_incomplete"
        - service: {name: controllers, state: started}

    - tags: own
      block:
        - import_tasks: ../tasks/rollback/start-over.yaml
        - import_tasks: ../tasks/rollback/outage.yaml
          vars: {history: [bad]}
        - import_tasks: ../tasks/rollback/stuck.yaml
          vars: {revision: stuck}
        - import_tasks: ../tasks/rollback/ship.yaml
          vars: {revision: worse}
        - import_tasks: ../tasks/rollback/failing.yaml
        - import_tasks: ../tasks/rollback/alert.yaml
        - import_tasks: ../tasks/rollback/propose.yaml
        - import_tasks: ../tasks/rollback/approve.yaml
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - import_tasks: ../tasks/rollback/verify.yaml
        - name: A rollback to a revision that cannot start has not recovered
          assert:
            that:
              - image == "payments:stuck"
              - recovery.json.decision == "not_recovered" and recovery.json.reason == "rollout_failed"
