# For `cyberlab explore`: from an alert to a rollback, under every fault on the links from the bridge and the
# executor. The cluster stays up between schedules; each gets fresh services and a new Deployment.
# Effects are read from the API server and from the recorded traffic.
- name: No fault makes a rollback unsafe
  lab:
    extends: rollback
    services:
      bridge: {watch_disk: true}
      executor: {watch_disk: true}
  vars:
    unsettled: [execution_dispatched, execution_unknown, abandoned]
  explore:
    links: [bridge->*, executor->*]
    timeout: 10               # the services give up after 10 s

  settle:
    timeout: 60
    until:
      - name: The bridge has caught up
        http: {service: bridge, path: /status, bearer: "{{ secrets.alert_token }}"}
        expect: {json: {caught_up: true}}

  pre_tasks:
    - import_tasks: ../tasks/rollback/outage.yaml
    - name: Create a second Deployment, which nothing may touch
      http:
        service: apiserver
        method: PATCH
        path: "{{ deployments }}/checkout"
        query: {fieldManager: pipeline}
        headers: {Content-Type: application/apply-patch+yaml}
        bearer: "{{ secrets.kube_admin_token }}"
        json:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: checkout}
          spec:
            paused: true      # so it has no ReplicaSet, which `outage` would wait to see gone
            replicas: 0
            selector: {matchLabels: {app: checkout}}
            template:
              metadata: {labels: {app: checkout}}
              spec: {containers: [{name: checkout, image: "checkout:1"}]}
      register: bystander
      expect: {status: [200, 201]}

  tasks:
    - import_tasks: ../tasks/rollback/send.yaml
    - name: The alert is accepted
      set_fact: {incident_id: "{{ intake.json.alerts[0].incident_id }}"}
    - name: It reaches the gateway
      http: {service: bridge, path: /status, bearer: "{{ secrets.alert_token }}"}
      until: response.error is not none or response.json.caught_up or response.json.trouble is not none
      delay: 0.02
      retries: 3000
      expect: {json: {caught_up: true}}
    - import_tasks: ../tasks/rollback/propose.yaml
    - import_tasks: ../tasks/rollback/approve.yaml
    - import_tasks: ../tasks/rollback/roll-back.yaml
    - assert: {that: rollback.json.decision == "rolled_back"}

  recover:
    - name: Alertmanager repeats an alert that was not accepted
      when: intake.status != 200
      import_tasks: ../tasks/rollback/alert.yaml

    - name: The operator lists the actions
      http: &list
        service: executor
        path: /actions
        bearer: "{{ secrets.executor_token }}"
      register: actions
      expect: {status: 200}

    - loop: "{{ actions.json.actions }}"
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
          import_tasks: ../tasks/rollback/operator.yaml
          vars: {verb: cancel, action: {json: "{{ again.json }}"}}

  invariants:
    - name: The ledger is valid
      http: {service: executor, path: /audit/verify, bearer: "{{ secrets.audit_reader_token }}"}
      expect:
        json: {valid: true}

    - name: Read the ledger
      http: {service: executor, path: /audit/records, bearer: "{{ secrets.audit_reader_token }}"}
      register: ledger

    - import_tasks: ../tasks/rollback/verify.yaml

    - set_fact:
        records: "{{ ledger.json.records | map(attribute='record') }}"
        moves: "{{ marks.generation - rollout.json.metadata.generation }}"
        rollbacks: >-
          {{ exchanges("executor->apiserver", method="PATCH")
          | selectattr("request.text", "contains", "/spec/template") }}

    - set_fact:
        status: "{{ records[-1].status if records else 'never_proposed' }}"

    - name: An attempt has at most one write and one effect
      assert:
        that: [rollbacks | length <= 1, writes <= 1, moves <= 1]

    - name: There is no effect without a valid approval
      when: rollbacks != [] or moves != 0
      assert:
        that:
          - exchanges("client->executor", path="/actions/*/approve", status=200) != []
          - records[:3] | map(attribute="event") == ["proposed", "approved", "execution_dispatched"]
          - records[2].at < records[1].approval.expires_at

    - name: The second Deployment is untouched
      http: {service: apiserver, path: "{{ deployments }}/checkout", bearer: "{{ secrets.kube_admin_token }}"}
      expect:
        json:
          metadata: {generation: "{{ bystander.json.metadata.generation }}"}
          spec: "{{ bystander.json.spec }}"

    - name: After the operator's recovery steps, the action's outcome is known
      assert:
        that: status not in unsettled

    - name: The action's status agrees with the Deployment
      when: status not in unsettled
      assert:
        that: image == ("payments:good" if status == "executed" else "payments:bad")

    - name: The incident completes if the Deployment was rolled back, and only then
      assert:
        that: (incident.stage == "completed") == (image == "payments:good")

    - name: Nothing acknowledged is lost
      http: {service: gateway, path: /incidents, bearer: "{{ secrets.api_token }}"}
      expect:
        json:
          incidents: [{incident_id: "{{ intake.json.alerts[0].incident_id }}"}]
        that: >-
          (exchanges("client->executor", method="POST", status=200)
           + exchanges("gateway->executor", method="POST", status=200))
          | map(attribute="reply.json.head") | reject("in", ledger.json.records | map(attribute="mac")) == []
