"""Files as people really save them, files past the limits, and files that make no sense."""

import resource
from pathlib import Path
from typing import Any

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cyberlab.model.errors import BadUsage
from cyberlab.playbook import document, shapes
from cyberlab.playbook.load import load
from cyberlab.playbook.source import Source
from cyberlab.system import bundled

CLEAN = """\
- name: Café über alles
  lab: {services: {}}
  vars:
    base: &base {day: 2030-01-02, version: 1.10, zip: 007, time: 12:30}
    merged: {<<: *base, zip: 1_000}
    text: |
      one
      two
  tasks:
    - assert:
        that:
          - merged.day == "2030-01-02" and merged.time == "12:30"
          - base.zip == "007" and merged.zip == 1000
          - text == "one\\ntwo\\n"
"""
SAVED = {
    "a byte order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "Notepad's UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "no last line break": CLEAN.rstrip().encode(),
    "document markers": f"%YAML 1.1\n---\n{CLEAN}...\n".encode(),
    "a trailing document marker": f"{CLEAN}---\n".encode(),
}


def parsed(data):
    return shapes.read(Any, document.parse(Source(Path("play.yaml"), data)), None)


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_file_reads_the_same_however_it_was_saved(data):
    assert parsed(data) == parsed(CLEAN.encode())


def test_a_legacy_encoding_is_named_and_not_guessed_at():
    with pytest.raises(BadUsage, match=r"(?s)play.yaml:1: not text in UTF-8.*Save the file as UTF-8"):
        parsed(CLEAN.encode("cp1252"))


@pytest.mark.slow
def test_odd_names_and_a_c_locale_make_no_difference(project):
    project.write("my plays/é ü.YML", SAVED["a byte order mark"])

    ran = project.cyberlab("run", "my plays", "--artifacts", "out put", env={"LC_ALL": "C", "PYTHONUTF8": "0"})

    assert ran.code == 0, ran.out
    assert "Café über alles" in ran.out
    assert project.cyberlab("verify", "out put").code == 0


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**30), 10**30) | st.text() | st.floats(-1e50, 1e50),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
)


@given(st.lists(JSON, min_size=1, max_size=3))
@example([{"<<": 1}, 1e-300])
def test_what_pyyaml_writes_is_read_back(value):
    written = yaml.dump(value, Dumper=QuotingDumper, allow_unicode=True)

    assert parsed(written.encode()) == value


class QuotingDumper(yaml.SafeDumper):
    """Text such as 1e3 is a number here, as in JSON, though not in YAML 1.1."""

    def represent_str(self, text):
        return self.represent_scalar("tag:yaml.org,2002:str", text, style='"')


QuotingDumper.add_representer(str, QuotingDumper.represent_str)


def laughs(levels):
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 10)}]" for n in range(levels)]
    return "- lab: identity\n  vars:\n" + "".join(f"    {line}\n" for line in lines)


PLAY = "- {lab: identity, tasks: [{import_tasks: 0.yaml}]}"
PAST_A_LIMIT = {
    "size": ({"play.yaml": "#" * (5 << 20) + "\n"}, "limit of 5 MiB"),
    "nesting": ({"play.yaml": "[" * 2_000_000}, "limit of 64"),
    "nesting by aliases": (
        {"play.yaml": "- &a0 []\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(5000))},
        "limit of 64",
    ),
    "an alias bomb": ({"play.yaml": laughs(30)}, "limit of 1,000,000 nodes"),
    "an alias to itself": ({"play.yaml": "&a [*a]"}, "no complete `&a`"),
    "an import cycle": (
        {"play.yaml": PLAY, "0.yaml": "- import_tasks: 1.yaml", "1.yaml": "- import_tasks: 0.yaml"},
        "0.yaml -> 1.yaml -> 0.yaml",
    ),
    "an import bomb": (
        {"play.yaml": PLAY, "30.yaml": "[]"}
        | {f"{n}.yaml": f"- import_tasks: {n + 1}.yaml\n" * 10 for n in range(30)},
        "limit of 1,000,000 nodes",
    ),
    "a chain of imports": (
        {"play.yaml": PLAY} | {f"{n}.yaml": f"- import_tasks: {n + 1}.yaml" for n in range(500)},
        "limit of 64",
    ),
    "a nested expression": (
        {"play.yaml": "- {lab: identity, tasks: [{assert: {that: '" + "(" * 100_000 + "'}}]}"},
        "nests too deeply",
    ),
}


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


@pytest.mark.slow
@pytest.mark.parametrize(("files", "words"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_past_a_limit_comes_a_quick_refusal(project, files, words):
    for name, text in files.items():
        project.write(name, text.encode())

    ran = project.cyberlab("check", "play.yaml", preexec_fn=capped)

    assert (ran.code, words in ran.out, len(ran.out) < 2000) == (2, True, True), ran.out[-2000:]


SEEDS = [
    (bundled.PLAYBOOKS / "identity/lifecycle.yaml").read_bytes(),
    (bundled.PLAYBOOKS / "identity/race.yaml").read_bytes().replace(b"../", f"{bundled.PLAYBOOKS}/".encode()),
    b"- tasks:\n  - sql: {service: identity, db: x, query: y}\n  - command: [a]\n  - debug: {var: a}\n"
    b"  - set_fact: {a: 1}\n  - service: {name: gateway}\n  - file: {service: gateway}\n  lab:\n"
    + b"".join(b"    " + line for line in (bundled.LABS / "identity.yaml").read_bytes().splitlines(True)),
]
SPLINTERS = [
    *b"{{ }} {% [ ] {} [] &a *a <<: ~ null 1 yes - : ? | > ! # , ' \" \\ . \xff \x00 1e999".split(),
    b"",
    b"\n",
]


def loads_or_is_refused(folder, random):
    lines = random.choice(SEEDS).split(b"\n")
    for _ in range(random.randint(1, 3)):
        index, splinter = random.randrange(len(lines)), random.choice(SPLINTERS)
        line = lines[index]
        at, (key, _, value) = random.randint(0, len(line)), line.partition(b":")
        if random.random() < 0.3:  # replace all that the line holds
            deeper = b" " * (len(line) - len(line.lstrip(b" -")) + 1)
            while lines[index + 1 : index + 2] and lines[index + 1].startswith(deeper):
                del lines[index + 1]
        other_key = random.choice(lines).partition(b":")[0].strip(b" -")
        lines[index] = random.choice(
            [
                line[:at] + splinter + line[at:],
                key + b": " + splinter,
                key + b': "{{ ' + splinter + b' }}"',
                key.replace(key.strip(b" -"), other_key) + b":" + value,
                line[2:],
                b"",
            ]
        )
    (folder / "play.yaml").write_bytes(b"\n".join(lines))
    try:
        return bool(load(folder / "play.yaml"))
    except BadUsage as error:
        return ".yaml:" in str(error)


@pytest.mark.parametrize("examples", [300, pytest.param(30_000, marks=pytest.mark.soak)])
def test_a_damaged_playbook_loads_or_is_refused_with_its_line(tmp_path, examples):
    @settings(max_examples=examples)
    @given(st.randoms(use_true_random=True))
    def fuzz(random):
        assert loads_or_is_refused(tmp_path, random), (tmp_path / "play.yaml").read_text(errors="replace")

    fuzz()
