"""Runs a Python program, and writes a line for each of its imports that says what the import depended on.

An import can be made ahead of time only if it does no more than define things. One that opens a connection,
starts a thread, touches the lab's files or draws a random number has to happen in each process.
"""

import _thread
import builtins
import json
import os
import pkgutil
import re
import site
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from cyberlab.runtimes.warm.imports import Load, digest_of, file_of, intercept, package_of
from cyberlab.runtimes.warm.patches import Definitions
from cyberlab.runtimes.warm.program import Program
from cyberlab.system import linux

EVERY_VARIABLE = "*"

_EFFECTS = frozenset(
    [
        "os.chdir",
        "os.exec",
        "os.fork",
        "os.posix_spawn",
        "os.putenv",
        "os.system",
        "os.unsetenv",
        "socket.connect",
        "socket.sendto",
        "sqlite3.connect",
        "subprocess.Popen",
    ]
)
_WRITES = frozenset(["os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.symlink"])
_USUALLY_PATCHED = ("_thread", "queue", "select", "selectors", "socket", "ssl", "threading", "time")
"""These are watched at every import. The others only around the service's own code, which costs less."""
_MADE_FOR_FORKING = ("billiard.process", "multiprocessing.process")
"""Each draws a key that a process shares with its children alone."""
_OF_PYTHON_SERVERS = ("CELERY_", "DJANGO_", "FLASK_", "SERVER_SOFTWARE", "WERKZEUG_", "_MP_FORK_")
"""Variables that those set for themselves, and that no compiled library reads."""


@dataclass
class Import:
    name: str
    began: int
    digest: int = 0
    """Of what it defined."""
    succeeded: bool = False
    uses: list[str] = field(default_factory=list)
    """The modules that it imported, and those that had patched another before it."""
    reads: list[str] = field(default_factory=list)
    """Variables of the environment. To ask for the working folder is to read `HOME`."""
    obstacle: str | None = None
    """Why it cannot be made ahead of time."""


def run(orders: str, *command: str) -> None:
    log, root = json.loads(orders)
    program = Program.of(command)
    own = {module.name for module in pkgutil.iter_modules(program.first_on_path)}
    if own & sys.modules.keys() - {"__main__"}:  # it has a module of a name that we have already imported
        os.execvp(command[0], command)
    _Recorder(Path(log), root).install()
    program.run()


class _Recorder:
    def __init__(self, log: Path, root: str) -> None:
        self._log = log
        self._root = root
        self._environment = dict(os.environ)
        self._sites = (*site.getsitepackages(), str(Path(os.__file__).parent))
        self._local = _installed_locally()
        self._stacks: dict[int, list[Import | None]] = defaultdict(lambda: [None])
        """By thread, the imports that are under way. `None` is on top while there is nothing to record."""
        self._usual, self._others = Definitions(), Definitions()
        self._patchers: list[str] = []
        self._hooks = len(sys.meta_path)
        self._resources = linux.threads_and_files()
        self._random: object = None

    def install(self) -> None:
        _spy(os, "getcwd", lambda: self._read("HOME"))
        _spy(os, "getpid", lambda: self._depends_on("the process ID"))
        _spy(os, "urandom", lambda size: self._depends_on("chance"))
        _spy(os, "stat", lambda path, **_: self._opened(path))
        _spy(type(os.environ), "__getitem__", lambda _, name: self._read(os.fsdecode(name)))
        _spy(type(os.environ), "__iter__", lambda _: self._read(EVERY_VARIABLE))
        _spy(builtins, "__import__", self._imported)
        intercept(self._load)
        sys.addaudithook(self._audit)
        for name in list(sys.modules):
            self._watch(name)

    @property
    def _stack(self) -> list[Import | None]:
        return self._stacks[_thread.get_ident()]

    def _load(self, name: str, load: Load) -> ModuleType:
        stack = self._stack
        if importer := stack[-1]:
            importer.uses.append(name)
        if name in sys.modules:
            return load()
        stack.append(None)
        self._look_around(importer)
        patchers = [*self._patchers]
        stack[-1] = record = Import(name, time.monotonic_ns(), uses=[name.rpartition(".")[0]])
        try:
            module = load()
            record.succeeded = True
            record.uses += patchers
            return module
        finally:
            stack[-1] = None
            self._finish(record, importer)
            stack.pop()

    def _finish(self, record: Import, importer: Import | None) -> None:
        self._look_around(record)
        self._watch(record.name)
        if self._is_own(record):
            record.obstacle = "it is the service's own code"
        else:
            record.digest = digest_of(record.name, Path(self._root).name)
            if self._is_own(importer):
                self._others.were_patched()  # by libraries, as they were imported
        is_compiled = (file_of(record.name) or "").endswith(".so") and package_of(record.name)
        if is_compiled and any(not name.startswith(_OF_PYTHON_SERVERS) for name in self._changed_variables()):
            record.obstacle = "it may read a variable that the service has set"
        with self._log.open("ab", buffering=0) as log:  # each time, since a program may close every file
            log.write(json.dumps(vars(record)).encode() + b"\n")

    def _watch(self, name: str) -> None:
        if isinstance(module := sys.modules.get(name), ModuleType):
            (self._usual if name in _USUALLY_PATCHED else self._others).add(module)

    def _look_around(self, running: Import | None) -> None:
        """Charge what has changed since the last look to the code that has run since."""
        before = self._resources, self._random
        self._resources = linux.threads_and_files()
        self._random = getattr(sys.modules.get("random"), "getstate", lambda: None)()
        if running and before[0] != self._resources:
            running.obstacle = "it starts a thread or keeps a file open"
        if running and before[1] not in (None, self._random):
            running.obstacle = "it depends on chance"
        has_patched = self._usual.were_patched() | (self._is_own(running) and self._others.were_patched())
        if has_patched or self._hooks != len(sys.meta_path):
            self._hooks = len(sys.meta_path)
            self._patchers.append(running.name if running else "__main__")

    def _is_own(self, record: Import | None) -> bool:
        if record is None:
            return True
        file = file_of(record.name)
        return package_of(record.name) in self._local or not (file is None or file.startswith(self._sites))

    def _changed_variables(self) -> set[str]:
        return {name for name, _ in os.environ.items() ^ self._environment.items()}

    def _imported(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> None:
        if importer := self._stack[-1]:
            package = (globals or {}).get("__package__") if level else None
            whole = resolve_name("." * level + name, package) if package else name
            importer.uses += [whole, *(f"{whole}.{each}" for each in fromlist or ())]

    def _read(self, name: str) -> None:
        if importer := (stack := self._stack)[-1]:
            importer.reads.append(name)
            stack.append(None)
            if (changed := self._changed_variables()) and name in (*changed, EVERY_VARIABLE):
                importer.obstacle = "it reads a variable that the service has set"
            # `ssl` reads the first as it makes a context, and OpenSSL then reads the second unseen.
            if name == "SSLKEYLOGFILE" and "SSL_CERT_FILE" in self._environment:
                importer.obstacle = "it loads the lab's certificate authority"
            stack.pop()

    def _depends_on(self, what: str) -> None:
        if (importer := self._stack[-1]) and importer.name not in _MADE_FOR_FORKING:
            importer.obstacle = f"it depends on {what}"

    def _audit(self, event: str, details: tuple[Any, ...]) -> None:
        if event == "open":
            self._opened(details[0], details[2])
        elif event in ("os.listdir", "os.scandir") and "importlib" not in sys._getframe(1).f_code.co_filename:
            self._opened(details[0] or ".", is_listed=True)
        elif event in _WRITES:
            self._opened(details[0], os.O_WRONLY)
        elif event in _EFFECTS and (importer := self._stack[-1]):
            importer.obstacle = f"it calls {event}"

    def _opened(self, file: object, flags: int = 0, *, is_listed: bool = False) -> None:
        if (importer := self._stack[-1]) and isinstance(file, str | bytes | os.PathLike):
            path = os.fsdecode(file)
            is_the_labs = path.startswith(self._root) or not path.startswith("/")
            is_on_the_path = path in (".", "", self._environment.get("HOME")) and not is_listed
            if (is_the_labs or flags & os.O_ACCMODE) and not (is_on_the_path or "__pycache__" in path):
                importer.obstacle = f"it uses {path}"


def _installed_locally() -> set[str]:
    """Name the packages that came from a folder, a wheel file or git, and so are likely the team's own."""
    records = (
        origin.with_name("RECORD")
        for folder in site.getsitepackages()
        for origin in Path(folder).glob("*.dist-info/direct_url.json")
    )
    lines = (line for record in records if record.is_file() for line in record.read_text("utf-8").splitlines())
    return {re.split(r"[/.,]", line)[0] for line in lines}


def _spy(owner: object, name: str, notice: Callable[..., object]) -> None:
    original = getattr(owner, name)

    def spied(*arguments: Any, **keywords: Any) -> Any:
        notice(*arguments, **keywords)
        return original(*arguments, **keywords)

    setattr(owner, name, spied)
    for functions in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if original in functions:
            functions.add(spied)
