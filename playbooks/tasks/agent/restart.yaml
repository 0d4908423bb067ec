- name: Kill the {{ item }}, and start it again
  service: {name: "{{ item }}", state: restarted}
  loop: [executor, gateway]
