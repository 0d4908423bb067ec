# The executor recognises its patch by an annotation, the marker. This cluster's admission webhook removes it.
- name: A patch that applied is never recorded as rejected, even without its marker
  lab: rollback-with-admission
  tasks:
    - tags: accepted
      block:
        - import_tasks: ../tasks/rollback/approved.yaml
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - import_tasks: ../tasks/rollback/verify.yaml
        - name: The API server's 200 is proof enough, and the incident completes
          assert:
            that:
              - marks.annotations == {}
              - rollback.json.decision == "rolled_back" and patches == [200]
              - incident.stage == "completed"

    - tags: duplicate
      block:
        - import_tasks: ../tasks/rollback/approved.yaml
        - fault: {link: executor->apiserver, match: {method: PATCH}, do: duplicate, reply: second}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - name: If only the refusal of a second copy comes back, the outcome is unknown
          assert:
            that:
              - image == "payments:good" and marks.annotations == {} and patches == [200, 422]
              - rollback.json.decision == "unknown"

    - tags: rewritten
      block:
        - import_tasks: ../tasks/rollback/approved.yaml
          vars: {history: [moved, bad]}
        - fault: {link: executor->apiserver, match: {method: PATCH}, do: duplicate, reply: second}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - name: A template that admission has rewritten is not mistaken for someone else's rollout
          assert:
            that:
              - image == "mirror/payments:moved" and patches == [200, 422]
              - rollback.json.decision == "unknown"
