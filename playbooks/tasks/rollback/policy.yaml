# Restarts the gateway with a policy whose `[rules.healthy]` has `query`, `series` and otherwise the defaults.
- name: Write the policy
  file:
    service: gateway
    path: changed.toml
    content: |
      format_version = 1

      [[rules]]
      alert = "PaymentsFailing"
      target = "shop/payments"
      healthy = { query = '{{ query }}', series = '{{ series }}', at_least = 0.95 }
- name: Restart the gateway with it
  service: {name: gateway, state: restarted, env: {CYBERGUARD_POLICY: changed.toml}}
