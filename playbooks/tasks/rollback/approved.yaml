# A whole new scenario, up to a rollback that is approved and not yet carried out.
- import_tasks: start-over.yaml
- import_tasks: outage.yaml
- import_tasks: alert.yaml
- import_tasks: propose.yaml
- import_tasks: approve.yaml
