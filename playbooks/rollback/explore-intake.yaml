# For `cyberlab explore`: from a webhook to an incident, with the disks of the bridge and the gateway watched.
# The bridge starts within the play, so the creation of its database is explored too.
- name: No fault loses an accepted alert, or duplicates one
  lab:
    extends: alerts
    services:
      bridge: {watch_disk: true, autostart: false}
      gateway: {watch_disk: true}
  explore:
    links: [client->bridge, bridge->*, gateway->disk]
    timeout: 10               # the bridge gives up after 10 s

  settle:
    until:
      - name: The bridge has caught up
        http: {service: bridge, path: /status, bearer: "{{ secrets.alert_token }}"}
        expect: {json: {caught_up: true}}

  tasks:
    - service: {name: bridge, state: started}
    - import_tasks: ../tasks/rollback/send.yaml

  recover:
    - name: Alertmanager repeats an alert that was not accepted
      when: intake.status != 200
      import_tasks: ../tasks/rollback/send.yaml

  invariants:
    - name: The gateway has its incident
      http: {service: gateway, path: /incidents, bearer: "{{ secrets.api_token }}"}
      expect:
        json:
          incidents: [{incident_id: "{{ intake.json.alerts[0].incident_id }}"}]

    - name: The alert is in the gateway's log once
      sql:
        service: gateway
        db: state/evidence.db
        query: SELECT count(*) AS records FROM records WHERE body ->> 'fingerprint' = ?
        params: ["{{ firing.fingerprint }}"]
      expect:
        rows: [{records: 1}]
