# What people did to the Deployment before the rollback, and what they do after it.
- name: A rollback goes back to another release, and keeps the rollout history accurate
  lab: rollback
  vars:
    kubectl: [kubectl, --namespace=shop]
  tasks:
    - tags: restarted
      block:
        - import_tasks: ../tasks/rollback/outage.yaml
          vars: {history: [good, worse, bad]}
        - name: Someone tries a restart first, which makes a new revision of the same release
          command: {service: apiserver, argv: "{{ kubectl + ['rollout', 'restart', 'deployment/payments'] }}"}
        - import_tasks: ../tasks/rollback/rolled-out.yaml
        - import_tasks: ../tasks/rollback/failing.yaml
        - import_tasks: ../tasks/rollback/alert.yaml
        - import_tasks: ../tasks/rollback/propose.yaml
        - import_tasks: ../tasks/rollback/approve.yaml
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - name: The rollback skips the revision from before the restart
          assert: {that: image == "payments:worse"}

        - import_tasks: ../tasks/rollback/verify.yaml
        - import_tasks: ../tasks/rollback/propose.yaml
        - import_tasks: ../tasks/rollback/approve.yaml
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - name: When that release fails too, the next rollback skips both revisions of the first
          assert: {that: [recovery.json.decision == "not_recovered", image == "payments:good"]}

    - tags: change-cause
      loop:
        - {good: Release 1, shown: [Release 2, Release 1]}
        - {good: null, shown: [Release 2, <none>]}
      loop_control: {loop_var: causes}
      block:
        - import_tasks: ../tasks/rollback/start-over.yaml
        - import_tasks: ../tasks/rollback/outage.yaml
          vars: {change_causes: {good: "{{ causes.good }}", bad: Release 2}}
        - import_tasks: ../tasks/rollback/alert.yaml
        - import_tasks: ../tasks/rollback/propose.yaml
        - import_tasks: ../tasks/rollback/approve.yaml
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - import_tasks: ../tasks/rollback/rolled-out.yaml
        - name: The good revision is now the newest, with the change cause {{ causes.shown[-1] }}
          command: {service: apiserver, argv: "{{ kubectl + ['rollout', 'history', 'deployment/payments'] }}"}
          expect:
            that: response.stdout | regex_findall("(?m)^[0-9]+ +(.+)$") == causes.shown

    - tags: caveats
      block:
        - import_tasks: ../tasks/rollback/approved.yaml
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - name: The pipeline's next server-side apply meets a conflict, as the approver was told
          http:
            service: apiserver
            method: PATCH
            path: "{{ deployments }}/payments"
            query: {fieldManager: pipeline}
            headers: {Content-Type: application/apply-patch+yaml}
            bearer: "{{ secrets.kube_admin_token }}"
            json:
              apiVersion: apps/v1
              kind: Deployment
              metadata: {name: payments}
              spec: {template: {spec: {containers: [{name: payments, image: "payments:fixed"}]}}}
          expect:
            status: 409
            that:
              - "'cyberguard' in response.json.message"
              - "'conflict with the field manager cyberguard' in ruling.json.proposal.binding.request.caveats | join"
