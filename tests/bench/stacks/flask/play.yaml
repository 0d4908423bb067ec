- name: An order reaches the last of ten services once
  lab:
    services:
      s0: &service
        command: ["{{ bin }}/python", "{{ lab_dir }}/service.py"]
        env: {PORT: "{{ port }}", BELOW: "{{ link('s1') }} {{ link('s2') }} {{ link('s3') }}"}
        ready: /orders
      s1: {<<: *service, env: {PORT: "{{ port }}", BELOW: "{{ link('s4') }} {{ link('s5') }}"}}
      s2: {<<: *service, env: {PORT: "{{ port }}", BELOW: "{{ link('s6') }} {{ link('s7') }}"}}
      s3: {<<: *service, env: {PORT: "{{ port }}", BELOW: "{{ link('s8') }} {{ link('s9') }}"}}
      s4: &leaf {<<: *service, env: {PORT: "{{ port }}", BELOW: ""}}
      s5: *leaf
      s6: *leaf
      s7: *leaf
      s8: *leaf
      s9: *leaf
    setup:
      - when: reused
        loop: [s0, s1, s2, s3, s4, s5, s6, s7, s8, s9]
        http: {service: "{{ item }}", method: DELETE, path: /orders}
  tasks:
    - &order
      http: {service: s0, method: POST, path: /orders, json: {id: order-1}}
      register: placed
      expect: {status: 201}
  recover:
    - {<<: *order, when: placed.status != 201}
  invariants:
    - http: {service: s9, path: /orders}
      expect: {json: [order-1]}
