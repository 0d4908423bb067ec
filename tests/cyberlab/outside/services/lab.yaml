vars: {charge_at: "https://api.pay.example/charges"}
services:
  pay:
    python: shop:stand_in
    hostnames: [api.pay.example, "*.files.pay.example"]
    env: {PORT: "{{ port }}", NAME: pay}
    ready: tcp
  mail:
    python: shop:stand_in
    hostnames: [mail.test]
    tls: true
    env: {PORT: "{{ port }}", NAME: mail, CERT: "{{ tls_cert }}", KEY: "{{ tls_key }}"}
    ready: tcp
  shop:
    python: shop:shop
    env: {PORT: "{{ port }}", CHARGE_AT: "{{ charge_at }}"}
    ready: tcp
