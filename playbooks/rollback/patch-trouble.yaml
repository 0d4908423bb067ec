# The API server keeps no receipts. Whatever happens to the patch, the executor records only what it has read back.
- name: The ledger stays accurate when the patch is unanswered, duplicated, late or undone
  lab: rollback
  tasks:
    - tags: lost-reply
      block:
        - import_tasks: ../tasks/rollback/approved.yaml
        - fault: {link: executor->apiserver, match: {method: PATCH}, do: drop_response}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - name: With the reply lost, the outcome is unknown
          assert: {that: [rollback.json.decision == "unknown", incident.stage == "blocked"]}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - name: Asking again finds the patch's marker annotation, and sends nothing
          assert: {that: [rollback.json.decision == "confirmed_succeeded", "patches == [200]"]}
        - import_tasks: ../tasks/rollback/operator.yaml
          vars: {verb: rollback}
        - name: The rollback cannot be undone, since that would bring the bad revision back
          assert: {that: ruling.status == 409 and ruling.json.error == "no_undo"}

    - tags: duplicate
      block:
        - import_tasks: ../tasks/rollback/approved.yaml
        - fault: {link: executor->apiserver, match: {method: PATCH}, do: duplicate, reply: second}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - name: The refusal of a second copy is not mistaken for a refusal of the patch
          assert: {that: [rollback.json.decision == "rolled_back", "patches == [200, 422]"]}

    - tags: after-cancel
      block:
        - import_tasks: ../tasks/rollback/approved.yaml
        - fault: {id: patch, link: executor->apiserver, match: {method: PATCH}, do: late}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - import_tasks: ../tasks/rollback/operator.yaml
          vars: {verb: cancel}
        - fault: {release: patch}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - name: A patch that arrives after a cancel can no longer apply
          assert:
            that:
              - ruling.json.status == "cancelled"
              - rollback.json.decision == "rejected"
              - image == "payments:bad"
              - patches == [200, 422]

    - tags: undone
      block:
        - import_tasks: ../tasks/rollback/approved.yaml
        - fault: {link: executor->apiserver, match: {method: PATCH}, do: drop_response}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - import_tasks: ../tasks/rollback/rolled-out.yaml
        - name: Someone undoes the rollback by hand, which erases its marker
          command: {service: apiserver, argv: [kubectl, --namespace=shop, rollout, undo, deployment/payments]}
        - import_tasks: ../tasks/rollback/operator.yaml
          vars: {verb: cancel}
        - import_tasks: ../tasks/rollback/roll-back.yaml
        - name: A cancel leaves the outcome unknown, and the patch is not sent again
          assert:
            that:
              - ruling.json.status == "execution_unknown"
              - rollback.json.decision == "unknown"
              - image == "payments:bad"
              - patches == [200]
        - import_tasks: ../tasks/rollback/operator.yaml
          vars: {verb: resolve, body: {finding: It applied and was undone by hand}}
        - name: An operator resolves it
          assert: {that: ruling.json.status == "abandoned"}

    - tags: gateway-token
      block:
        - {file: {service: gateway, path: token}, register: token, no_log: true}
        - http:
            service: apiserver
            method: PATCH
            path: "{{ deployments }}/payments"
            headers: {Content-Type: application/merge-patch+json}
            bearer: "{{ token.text }}"
            json: {spec: {replicas: 0}}
          register: tried
        - name: The gateway's token cannot patch the Deployment
          assert: {that: tried.status == 403 and "shop:gateway" in tried.json.message}
