# Waits until Prometheus has scraped all of `pods` and no others, and they fail every payment.
- name: Wait until Prometheus sees only these Pods, and they fail
  http:
    service: prometheus
    path: /api/v1/query
    query: {query: "{{ series }} and on () max(max_over_time({{ series }}[600ms])) == 0"}
  until: response.json.data.result | map(attribute="metric.pod") | sort == pods
  delay: 0.1
  retries: 600
