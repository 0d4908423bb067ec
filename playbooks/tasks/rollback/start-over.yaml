# Gives the bridge, the gateway and the executor empty folders, so that one cluster can serve another scenario.
- loop: [bridge, gateway, executor]
  block:
    - {name: "Kill the {{ item }}", service: {name: "{{ item }}", state: killed}}
    - {name: Remove its state, file: {service: "{{ item }}", path: state, state: absent}}
    - {name: Start it again, service: {name: "{{ item }}", state: started}}
