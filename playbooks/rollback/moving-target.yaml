# An approval covers one change to one Deployment, but others can change the Deployment in the meantime.
- name: A rollback never overwrites a change that was made after its evidence
  lab: rollback
  tasks:
    - tags: fixed-meanwhile
      block:
        - import_tasks: ../tasks/rollback/outage.yaml
        - import_tasks: ../tasks/rollback/alert.yaml
        - fault: {id: proposal, link: gateway->executor, match: {path: /actions/propose}, do: hold}
        - parallel:
            - import_tasks: ../tasks/rollback/propose.yaml
            - block:
                - fault: {wait: proposal}
                - import_tasks: ../tasks/rollback/ship.yaml
                  vars: {revision: good}
                - fault: {release: proposal}
        - name: A breach of the previous revision does not justify rolling back its fix
          assert: {that: action.status == 409 and action.json.error == "stale_evidence"}

    - tags: new-rollout
      block:
        - import_tasks: ../tasks/rollback/approved.yaml
        - import_tasks: ../tasks/rollback/ship.yaml
          vars: {revision: worse}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - name: A new rollout voids the proposal
          assert:
            that:
              - rollback.status == 409 and rollback.json.error == "binding_changed"
              - incident.stage == "blocked"
              - patches == []

    - tags: recreated
      block:
        - import_tasks: ../tasks/rollback/approved.yaml
        - import_tasks: ../tasks/rollback/outage.yaml
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - name: A new Deployment with the same name and history is not the Deployment that was approved
          assert:
            that:
              - rollback.status == 409 and rollback.json.error == "binding_changed"
              - marks.template == marks_at_approval.template
              - patches == []

    - tags: [paused, scaled]
      block:
        - import_tasks: ../tasks/rollback/approved.yaml
        - import_tasks: ../tasks/rollback/edit.yaml
          vars: {spec: {paused: true}}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - name: A paused Deployment is refused, and the approval is kept
          assert:
            that:
              - rollback.status == 409 and rollback.json.error == "deployment_paused"
              - incident.actions[0].status == "approved"
              - patches == []

        - import_tasks: ../tasks/rollback/edit.yaml
          vars: {spec: {paused: false, replicas: 2}}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - name: Scaling does not void the proposal, and is not undone
          assert:
            that:
              - rollback.json.decision == "rolled_back"
              - image == "payments:good" and live.json.spec.replicas == 2
              - patches == [200]

    - tags: last-moment
      block:
        - import_tasks: ../tasks/rollback/approved.yaml
        - fault: {id: patch, link: executor->apiserver, match: {method: PATCH}, do: hold}
        - parallel:
            - import_tasks: ../tasks/rollback/roll-back.yaml
            - block:
                - fault: {wait: patch}
                - import_tasks: ../tasks/rollback/edit.yaml
                  vars: {spec: {template: {metadata: {annotations: {hotfix: "1"}}}}}
                - fault: {release: patch}
        - name: A rollout that arrives just before the patch is not overwritten
          assert:
            that:
              - rollback.json.decision == "rejected"
              - live.json.spec.template.metadata.annotations.hotfix == "1"
              - patches == [422]
