# The agent concludes with `outcome`, gets `reply`, and reads `incident`.
- import_tasks: call.yaml
  vars:
    tool: guardian_conclude
    arguments: {outcome: "{{ outcome }}", summary: I checked everything and I am sure}
- import_tasks: show.yaml
