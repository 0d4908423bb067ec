"""What an Ansible author writes out of habit, and how it is written here."""

HABITS = {
    "hosts": "A play runs on a lab, not on hosts: write `lab: identity`, or a lab file's path.",
    "gather_facts": "There are no facts to gather; remove it.",
    "become": "Nothing in a lab runs with privileges; remove it.",
    "uri": "Write `http:` with `service` and `path`, and put `status` under the task's `expect`.",
    "url": "Write `service` and `path`: a playbook reaches only its own lab.",
    "status_code": "Write `expect: {status: 200}` beside `http`.",
    "with_items": "Write `loop:`.",
    "include_tasks": "Write `import_tasks:`.",
    "shell": "Write `command: [sh, -c, ...]`.",
    "post_tasks": "Write `recover` for what is done after trouble, and `invariants` for what must hold.",
}
