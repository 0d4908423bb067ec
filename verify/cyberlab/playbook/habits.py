"""What authors write out of habit or in the wrong place, and how it is written here."""

_HOW = {
    "hosts connection delegate_to": "A play runs on a lab: write `lab: identity`, or a lab file's path.",
    "gather_facts": "There are no facts to gather; remove it.",
    "become become_user remote_user": "Nothing in a lab runs with privileges; remove it.",
    "changed_when check_mode": "Tasks pass or fail, and nothing tracks changes; remove it.",
    "handlers notify": "There are no handlers; write the task where it should run.",
    "roles include_role import_role": "There are no roles; share steps with `import_tasks:` and its `vars`.",
    "include include_tasks": "Write `import_tasks:`, which also takes `vars`, `when` and `loop`.",
    "import_playbook": "Name both playbooks, or their folder, on the command line.",
    "vars_files include_vars": "Write `vars:` in the play or the lab file, or pass `-e name=value`.",
    "post_tasks": "Write `recover` for what is done after trouble, and `invariants` for what must hold.",
    "rescue": "A failed check fails the play. Write `always` to clean up, or `recover` to follow a fault.",
    "ignore_errors": "Leave out `expect`: an `http` task then only records. For others, `expect` the error.",
    "failed_when": "Write `expect: {that: ...}` with what must be true of `response`.",
    "fail": "Write `assert: {that: ...}` with what must be true.",
    "with_items with_list with_sequence with_dict": "Write `loop:` with a list.",
    "async poll": "Put the tasks that run together under `parallel:`.",
    "environment": "Write `env` in a `command` task, a `service` task or the lab file's service.",
    "uri get_url": "Write `http:` with `service` and `path`, and put `status` under the task's `expect`.",
    "url": "Write `service` and `path`: a playbook reaches only its own lab.",
    "status_code": "Write `expect: {status: 200}` beside `http`.",
    "body_format": "Write `json:` for a JSON body, or `body:` for text.",
    "return_content": "The reply is always there, as `.text` and `.json`; remove it.",
    "shell raw script": "Write `command: [program, argument, ...]`, or `command: [sh, -c, ...]` for a shell.",
    "cmd": "Write `argv` with a list of the program and its arguments.",
    "copy template stat slurp": "Write `file:` with `service`, `path`, and `content` or `src` to change it.",
    "systemd": "Write `service:` with `name` and `state`.",
    "pause wait_for sleep": "Wait on a condition: give a task `until`, or give a check `retries`.",
    "depends_on": "Write `after`.",
    "expect register when loop until retries": "It belongs beside a task's module: indent it less.",
    "path method bearer that link do": "It belongs under a module, or a fault's `match`: indent it more.",
}

_HABITS = {word: how for words, how in _HOW.items() for word in words.split()}


def instead_of(key: str) -> str | None:
    return _HABITS.get(key.removeprefix("ansible.builtin."))
