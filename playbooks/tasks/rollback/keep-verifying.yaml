# Asks about the recovery, with any further `arguments` and a five-second limit on each call, until there is a
# verdict or one of `reasons`. Leaves the last reply in `recovery`.
- name: Keep asking whether the service has recovered
  http:
    service: gateway
    method: POST
    path: /tools/guardian/verify_deployment_recovery
    bearer: "{{ secrets.api_token }}"
    json: "{{ {'incident_id': incident_id} | combine(arguments | default({})) }}"
    timeout: 5
  register: recovery
  until: recovery.status == 200 and (recovery.json.decision != "inconclusive" or recovery.json.reason in reasons | default([]))
  retries: "{{ calls | default(20) }}"
