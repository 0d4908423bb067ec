"""What a first-time author gets wrong. Each gets its file, line and cause, and the way to write it here."""

import textwrap

import pytest
from click.testing import CliRunner

from cyberlab.cli import main
from cyberlab.playbook.load import load

HTTP = "http: {service: identity}"


def play(text):
    """The line with the mistake ends in `#!`."""
    return "- lab: identity\n" + textwrap.indent(textwrap.dedent(text), "  ")


def task(text):
    return play("tasks:\n  - " + textwrap.indent(text, "    ").lstrip())


def lab(text):
    return "- lab:\n" + textwrap.indent(text, "    ")


MISTAKES = {
    # Ansible's habits
    "hosts": ("- hosts: all #!", "unknown key `hosts`", "write `lab: identity`"),
    "become": (play("become: true #!"), "unknown key `become`", "remove it"),
    "gather_facts": (play("gather_facts: no #!"), "unknown key", "no facts to gather"),
    "post_tasks": (play("post_tasks: [] #!"), "unknown key", "`invariants`"),
    "roles": (play("roles: [common] #!"), "unknown key", "`import_tasks:`"),
    "uri": (task("uri: #!\n  url: /"), "unknown key `uri`", "Write `http:`"),
    "a collection's name": (task("ansible.builtin.debug: {msg: hi} #!"), "unknown key", "Write just `debug`"),
    "url": (task("http:\n  url: /health #!"), "unknown key `url`", "`service` and `path`"),
    "status_code": (
        task("http:\n  service: identity\n  status_code: 200 #!"),
        "unknown",
        "expect: {status: 200}",
    ),
    "with_items": (task(f"{HTTP}\nwith_items: [1] #!"), "unknown key `with_items`", "Write `loop:`"),
    "ignore_errors": (task(f"{HTTP}\nignore_errors: yes #!"), "unknown key", "Leave out `expect`"),
    "failed_when": (task(f"{HTTP}\nfailed_when: false #!"), "unknown key", "expect: {that"),
    "rescue": (task("block: []\nrescue: [] #!"), "unknown key `rescue`", "`always`"),
    "shell": (task("shell: ls #!"), "unknown key `shell`", "command: [sh, -c"),
    "a command as one string": (task("command: ls -l #!"), "a list of its arguments", "command: [program"),
    "key=value": (task("service: name=executor state=killed #!"), "expected a mapping", "key: value"),
    "pause": (task("pause: {seconds: 1} #!"), "unknown key `pause`", "`until`"),
    "reloaded": (task("service: {name: executor, state: reloaded} #!"), "found `reloaded`", "restarted"),
    # YAML
    "unquoted braces": (task("debug:\n  msg: {{ run_id }} #!"), "a key must be text", "needs quotes"),
    "unquoted braces and more": (task("debug:\n  msg: {{ run_id }}/x #!"), "", "needs quotes"),
    "braces in a flow mapping": (
        task("http: {service: identity, path: /a/{{ run_id }}} #!"),
        "",
        "needs quotes",
    ),
    "a tab before a template": ('- lab: identity\n\tname: "{{ a }}" #!', "not valid YAML", "not tabs"),
    "a no-break space in an only entry": (
        "- lab: identity\n  settle: #!\n    quiet:\xa01",
        "expected a mapping",
        "`quiet` has a no-break space",
    ),
    "a tab": ("- lab: identity\n\ttasks: [] #!", "not valid YAML", "not tabs"),
    "a colon in a name": (task("name: Step: one #!"), "not valid YAML", "needs quotes"),
    "a colon in a condition": (
        task("assert:\n  that:\n    - x == {'a': 1} #!"),
        "found a mapping",
        "needs quotes",
    ),
    "a condition that starts with a quote": (
        task("assert:\n  that: 'a' in run_id #!"),
        "not valid YAML",
        "quote",
    ),
    "a repeated key": (task(f"{HTTP}\n{HTTP} #!"), "`http` is given twice", "line 3"),
    "a missing dash": (task(f"{HTTP}\ndebug: {{msg: hi}} #!"), "does one thing", "`- ` missing"),
    "tasks without dashes": (
        play(f"tasks: #!\n  {HTTP}"),
        "expected a list of tasks",
        "Start each task with `- `",
    ),
    "a play without its dash": ("lab: identity #!\ntasks: []", "a list of plays", "- name:"),
    "tasks without a play": (f"- {HTTP} #!", "this is a task", "under a play's `tasks`"),
    "an empty file": ("#!", "this is nothing", "- name:"),
    "expect inside the module": (
        task("http:\n  service: identity\n  expect: {} #!"),
        "unknown key",
        "indent it less",
    ),
    "arguments beside the module": (task("http:\npath: /health #!"), "unknown key `path`", "indent it more"),
    # Names
    "a mistyped key": (task(f"{HTTP}\nregsiter: x #!"), "unknown key `regsiter`", "Did you mean `register`?"),
    "a mistyped variable": (task("debug: {msg: '{{ runid }}'} #!"), "`runid` is not defined", "`run_id`?"),
    "a mistyped secret": (
        task("debug: {msg: '{{ secrets.api_tokn }}'} #!"),
        "has no `secrets.api_tokn`",
        "`api_token`?",
    ),
    "a mistyped service": (task("http: {service: exectuor} #!"), "has no service `exectuor`", "`executor`?"),
    "a mistyped filter": (task("assert: {that: run_id | lenght > 1} #!"), "no filter `lenght`", "`length`?"),
    "a mistyped fault": (
        task("fault: {link: a->b, do: drop_reply} #!"),
        "found `drop_reply`",
        "Did you mean `drop_re",
    ),
    "a mistyped lab": ("- lab: identty #!", "there is no lab `identty`", "`identity`?"),
    "a mistyped bundled import": (
        task("import_tasks: rollback/alrt #!"),
        "no file or bundled",
        "`rollback/alert`?",
    ),
    "a mistyped import": (task("import_tasks: paly.yaml #!"), "cannot read", "`play.yaml`?"),
    "no lab": ("- name: x #!\n  tasks: []", "`lab` is missing", ""),
    "a built-in name": (task(f"{HTTP}\nregister: secrets #!"), "`secrets` is built in", "another name"),
    "a name with a dash": (task(f"{HTTP}\nregister: my-reply #!"), "found `my-reply`", ""),
    # Checks and faults
    "braces in a condition": (task("assert: {that: '{{ run_id }}'} #!"), "an expression already", "Leave out"),
    "one equals sign": (task("assert: {that: run_id = 1} #!"), "not a valid expression", "`==`"),
    "an unclosed template": (task("debug: {msg: '{{ run_id }'} #!"), "not a valid expression", ""),
    "an empty expect": (task(f"{HTTP}\nexpect: {{}} #!"), "cannot fail", ""),
    "body for json": (task(f"{HTTP}\nexpect:\n  body: x #!"), "unknown key `body`", "json, status, text"),
    "a status in words": (task(f"{HTTP}\nexpect: {{status: OK}} #!"), "expected a whole number", "found `OK`"),
    "a unit": (task("http: {service: identity, timeout: 5s} #!"), "expected a number", "found `5s`"),
    "a negative number": (task(f"{HTTP}\nretries: -1 #!"), "expected a whole number >= 0", ""),
    "another fault's setting": (
        task("fault: {link: a->b, do: hold, status: 500} #!"),
        "`status` is a setting of",
        "",
    ),
    "a delay with no time": (task("fault: {link: a->b, do: delay} #!"), "delay needs `seconds`", ""),
    # Lab files
    "a service with no program": (lab("services:\n  web: {ready: tcp} #!"), "either `command` or `python`", ""),
    "a program as one string": (
        lab("services:\n  web: {command: python3 web.py} #!"),
        "expected a list",
        "[a, b]",
    ),
    "compose's environment": (
        lab("services:\n  web: {command: [x], environment: {}} #!"),
        "unknown key",
        "`env`",
    ),
    "compose's depends_on": (
        lab("services:\n  web: {command: [x], depends_on: []} #!"),
        "unknown key",
        "`after`",
    ),
    "services in a circle": (lab("services: #!\n  a: {command: [x], after: a}"), "goes in a circle", "a -> a"),
    "a label that the manifest has": (
        lab("services: {}\nmanifest: {verdict: passed} #!"),
        "its own `verdict`",
        "",
    ),
    "a lab that extends itself": (lab("extends: play.yaml #!"), "in a circle", "play.yaml -> play.yaml"),
}


@pytest.mark.parametrize(("text", "cause", "remedy"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_gets_its_line_its_cause_and_its_remedy(tmp_path, monkeypatch, text, cause, remedy):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "play.yaml").write_text(text + "\n")
    ((number, line),) = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.endswith("#!")]

    result = CliRunner().invoke(main, ["check", "play.yaml"], catch_exceptions=False)

    assert result.exit_code == 2, result.output
    first, excerpt, *hint = result.output.split("\n")
    assert first.startswith(f"error: play.yaml:{number}: "), result.output
    assert excerpt == f"{number:>5} | {line}"
    assert cause in first, result.output
    assert remedy in "".join([first, *hint]), result.output


def test_tasks_of_ones_own_can_import_bundled_ones(tmp_path):
    (path := tmp_path / "play.yaml").write_text("- {lab: rollback, tasks: [{import_tasks: rollback/alert}]}")

    (loaded,) = load(path)

    assert {each.where.source.file_name for each in loaded.entry.tasks[0].inner} == {"alert.yaml"}


def test_check_reports_every_playbook_and_run_starts_none(project):
    project.write("good.yaml", task("assert: {that: true}"))
    project.write("one.yml", task("uri: {}"))
    project.write("two.yaml", "- hosts: all")

    checked, ran = project.cyberlab("check", "."), project.cyberlab("run", ".")

    assert (checked.code, ran.code, ran.bundles) == (2, 2, [])
    assert "one.yml:3" in checked.out
    assert "two.yaml:1" in checked.out
