# Leaves `action` approved, and not yet executed.
- import_tasks: propose.yaml
- import_tasks: approve.yaml
