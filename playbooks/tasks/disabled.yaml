# Leaves `action` executed, and the target locked out.
- import_tasks: approved-disable.yaml
- import_tasks: ask.yaml
  vars: {to: execute, gives: executed}
