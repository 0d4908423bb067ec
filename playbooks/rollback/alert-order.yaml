# Alerts arrive twice, out of order, and with the same start time in several formats.
- name: Two copies of an alert at once open one incident
  lab: alerts
  tasks:
    - parallel:
        - name: A replica sends it, with the start time {{ item }}
          loop: ["2026-03-01T09:00:00.5Z", "2026-03-01T09:00:00.500000000Z", "2026-03-01T10:00:00.500+01:00"]
          http:
            service: bridge
            method: POST
            path: /alerts
            bearer: "{{ secrets.alert_token }}"
            json: {alerts: ["{{ firing | combine({'startsAt': item}) }}"]}
          register: copies
    - import_tasks: ../tasks/rollback/forwarded.yaml
    - name: One is created, and the others are duplicates
      assert:
        that:
          - copies.results | map(attribute="json.alerts.0.disposition") | sort == ["created", "duplicate", "duplicate"]
          - incidents | length == 1

- name: A resolution that arrives before its alert is remembered
  lab: alerts
  tasks:
    - import_tasks: ../tasks/rollback/alert.yaml
      vars: {alerts: ["{{ resolved }}"]}
    - name: It is remembered, and opens nothing
      assert: {that: ['intake.json.alerts[0].disposition == "remembered"', "incidents == []"]}
    - service: {name: bridge, state: restarted}
    - import_tasks: ../tasks/rollback/alert.yaml
    - name: The late alert opens its incident as already resolved
      assert: {that: 'incidents | map(attribute="alert.state") == ["resolved"]'}

- name: An alert that fires again after it was resolved reopens its incident
  lab: alerts
  tasks:
    - import_tasks: ../tasks/rollback/alert.yaml
      vars: {alerts: ["{{ firing }}", "{{ resolved }}"]}
    - set_fact: {before: "{{ incidents[0].alert }}"}
    - import_tasks: ../tasks/rollback/alert.yaml
    - name: The same incident is reopened
      assert:
        that:
          - intake.json.alerts[0].disposition == "reopened"
          - incidents | map(attribute="alert.state") == ["firing"]
          - incidents[0].alert.opened_at != before.opened_at

- name: An alert with a new start time opens a new incident
  lab: alerts
  tasks:
    - import_tasks: ../tasks/rollback/alert.yaml
      vars: {alerts: ["{{ firing }}", "{{ firing | combine({'startsAt': '2026-03-01T09:04:00Z'}) }}", "{{ resolved }}"]}
    - name: Resolving the first incident's alert leaves the second firing
      assert: {that: 'incidents | map(attribute="alert.state") == ["firing", "resolved"]'}

- name: A Grafana 12 resolution, which lacks the start time, resolves the right alert
  lab: alerts
  vars:
    ended: "{{ resolved | combine({'startsAt': resolved.endsAt}) }}"
    again: "{{ firing | combine({'startsAt': '2026-03-01T09:20:00Z'}) }}"
    ended_again: "{{ ended | combine({'startsAt': '2026-03-01T09:30:00Z', 'endsAt': '2026-03-01T09:30:00Z'}) }}"
  tasks:
    - import_tasks: ../tasks/rollback/alert.yaml
    - service: {name: bridge, state: restarted}
    - import_tasks: ../tasks/rollback/alert.yaml
      vars: {alerts: ["{{ ended }}"]}
    - name: The occurrence that was firing resolves, and keeps its start time
      assert:
        that:
          - incidents | map(attribute="alert.state") == ["resolved"]
          - incidents[0].alert.starts_at is match("2026-03-01T09:00:00")

    - import_tasks: ../tasks/rollback/alert.yaml
      vars: {alerts: ["{{ again }}", "{{ ended }}"]}
    - name: A late copy of that resolution does not end the next occurrence
      assert:
        that:
          - intake.json.alerts | map(attribute="disposition") == ["created", "duplicate"]
          - incidents | map(attribute="alert.state") == ["firing", "resolved"]

    - import_tasks: ../tasks/rollback/alert.yaml
      vars:
        other: {fingerprint: b2}
        alerts: ["{{ ended_again | combine(other) }}", "{{ again | combine(other) }}"]
    - name: A resolution that arrives before its alert is remembered, and the incident opens as resolved
      assert:
        that:
          - intake.json.alerts | map(attribute="disposition") == ["remembered", "created"]
          - incidents | map(attribute="alert.state") == ["resolved", "firing", "resolved"]
