"""What a power loss takes from a disk, and when the lab says that it cannot tell."""

import shutil
import subprocess

import pytest

from tests.cyberlab.disk.plays import holds, lost, run, script, service, trouble, verdicts, write
from tests.support import BIN, lacking

pytestmark = pytest.mark.slow

POWER_LOSS = service("power_lost")
UNSYNCED = "Path('kept').write_text('new')"
COUNTS_STARTS = "os.write(os.open('kept', os.O_WRONLY | os.O_APPEND), b'.')"


def play(code, *tasks, **others):
    return {"lab": {"services": {"store": script(code, kept="old"), **others}}, "tasks": tasks}


def churn(project, rounds, *options):
    entry = {"python": "churn:main", "args": ["{{ port }}"], "ready": "tcp", "watch_disk": True}
    tasks = []
    for seed in range(rounds):
        death = "power_lost" if seed % 3 else "killed"
        start = {"name": "store", "state": "started", "env": {"SEED": str(seed), "AFTER": death}}
        tasks += [service(death), {"service": start, "expect": {"running": True}}]
    lab = {"services": {"store": entry | {"env": {"SEED": "first", "AFTER": "nothing"}}}}
    result = run(project, {"churn": {"lab": lab, "tasks": tasks}}, *options)["churn"]

    assert result["verdict"] == "passed", result["out"]
    assert len(lost(result)) > rounds


def test_random_changes_leave_what_a_model_of_whole_files_leaves(project, connection):
    churn(project, 24 if connection == "local" else 6, "-c", connection)


@pytest.mark.soak
def test_many_more_random_changes(project):
    churn(project, 1000)


def test_what_is_hard_to_follow_is_followed(project):
    write_file = {"file": {"service": "store", "path": "kept", "content": "the playbook's"}}
    insert = {"sql": {"service": "store", "db": "db", "query": "INSERT INTO t VALUES ('the playbook')"}}
    select = {"sql": {"service": "store", "db": "db", "query": "SELECT * FROM t"}}
    in_sqlite = """
        import sqlite3
        db = sqlite3.connect("db")
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (who); PRAGMA wal_checkpoint;"
                         "PRAGMA synchronous = OFF; INSERT INTO t VALUES ('the service')")
    """
    made_writable = """
        libc, fd = ctypes.CDLL(None), os.open("kept", os.O_RDWR)
        libc.mmap.restype = ctypes.c_void_p
        address = ctypes.c_void_p(libc.mmap(None, 3, mmap.PROT_READ, mmap.MAP_SHARED, fd, ctypes.c_long(0)))
        libc.mprotect(address, 3, mmap.PROT_WRITE)
        ctypes.memmove(address, b"new", 3)
    """
    nameless = """
        fd = os.open(".", os.O_TMPFILE | os.O_RDWR)
        os.write(fd, b"synced"), os.fsync(fd), os.write(fd, b" and not")
        os.link(f"/proc/self/fd/{fd}", "named", src_dir_fd=fd, follow_symlinks=True)
        os.fsync(os.open(".", os.O_RDONLY))
    """
    in_threads = """
        from concurrent.futures import ThreadPoolExecutor
        fd = os.open("kept", os.O_WRONLY | os.O_APPEND)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda n: (os.write(fd, b"."), os.fsync(fd)), range(50)))
        os.system("setsid sh -c 'echo more >>kept'")
    """
    no_ring = """
        libc = ctypes.CDLL(None, use_errno=True)
        libc.syscall(425, 8, ctypes.create_string_buffer(120))
        os.write(os.open("errno", os.O_CREAT | os.O_WRONLY | os.O_SYNC), b"%d" % ctypes.get_errno())
    """
    rows = [{"who": "the service"}, {"who": "the playbook"}]
    plays = {
        "a kill loses nothing": play(UNSYNCED, service("killed"), holds("kept", "new")),
        "nor does it sync": play(UNSYNCED, service("killed"), POWER_LOSS, holds("kept", "old")),
        "a first start that counts as synced": {
            "lab": {"services": {"store": script(COUNTS_STARTS, kept="") | {"sync_first_start": True}}},
            "tasks": [service("restarted"), holds("kept", ".."), POWER_LOSS, holds("kept", ".")],
        },
        "a pause": play(
            UNSYNCED, service("paused"), service("started"), service("paused"), POWER_LOSS, holds("kept", "old")
        ),
        "SIGTERM": play("", service("stopped", expect={"exit_code": -15})),
        "a `file` task": play(UNSYNCED, write_file, POWER_LOSS, holds("kept", "the playbook's")),
        "a `file` task that removes": play(
            "Path('new').touch(), os.rename('new', 'kept')",
            {"file": {"service": "store", "path": "kept", "state": "absent"}},
            POWER_LOSS,
            holds("kept", None),
        ),
        "a `command` task on another file": play(
            UNSYNCED,
            {"command": {"argv": ["sh", "-c", "echo -n hello >other"], "service": "store"}},
            POWER_LOSS,
            holds("other", "hello"),
            holds("kept", "old"),
        ),
        "a read in SQL": play(in_sqlite, select, POWER_LOSS, select | {"expect": {"rows": []}}),
        "a write in SQL": play(in_sqlite, insert, POWER_LOSS, select | {"expect": {"rows": rows}}),
        "mprotect": play(made_writable, holds("kept", "new"), POWER_LOSS, holds("kept", "old")),
        "O_TMPFILE": play(nameless, POWER_LOSS, holds("named", "synced")),
        "threads and a daemon": play(in_threads, POWER_LOSS, holds("kept", "old" + "." * 50)),
        "io_uring is off": play(no_ring, POWER_LOSS, holds("errno", "38")),
        "a temporary file": play(
            f"{UNSYNCED}; Path(os.environ['TMPDIR'], 'log').write_text('hello')",
            POWER_LOSS,
            holds("kept", "old"),
        ),
    }
    results = run(project, plays)

    assert verdicts(results) == dict.fromkeys(plays, "passed"), results["SIGTERM"]["out"]
    assert lost(results["nor does it sync"]) == ["kept lost 3 bytes of changes"]


def test_what_cannot_be_followed_is_inconclusive(project):
    elsewhere = "Path(os.environ['TMPDIR'], 'state')"
    neighbour = script("Path('../store/kept').write_text('new!')") | {"watch_disk": False, "after": "store"}
    cases = {
        "wal, a link out": f"{UNSYNCED}; os.symlink({elsewhere}, 'wal'); Path('wal').write_text('x')",
        "keeps ../../tmp/state outside": f"{elsewhere}.write_text('x')",
        "outside its `data_dir`": f"{UNSYNCED}; f = {elsewhere}.open('wb', 0); os.fsync(f); f.write(b'x')",
        "/log outside": f"{UNSYNCED}; Path({str(project.folder)!r}, 'log').write_text('x')",
        "mapped over 256": "f = open('big', 'wb+'); f.truncate(1 << 40); os.fsync(f); mmap.mmap(f.fileno(), 0)",
        "another architecture": f"{UNSYNCED}; ctypes.CDLL(None).syscall(0x40000000 + 39)",
        "moved a folder out": f"os.mkdir('folder'); os.rename('folder', {elsewhere})",
        "over 256 MiB": "f = open('big', 'wb'); f.truncate(300 << 20); os.fsync(f); f.truncate(0)",
    }
    plays = {reason: play(code, POWER_LOSS, holds("kept", "old")) for reason, code in cases.items()}
    plays["kept changed in a way that the lab did not see"] = play(
        UNSYNCED, POWER_LOSS, holds("kept", "old"), neighbour=neighbour
    )

    for reason, result in run(project, plays).items():
        assert (result["verdict"], lost(result)) == ("inconclusive", []), result["out"]
        assert reason in trouble(result)


@pytest.mark.docker
def test_a_program_that_hides_its_files_is_inconclusive(project):
    hiding = play(f"ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); {UNSYNCED}", POWER_LOSS, holds("kept", "old"))

    result = run(project, {"hiding": hiding}, "-c", "docker")["hiding"]

    assert result["verdict"] == "inconclusive", result["out"]
    assert "hides its open files" in trouble(result)


@pytest.mark.soak
def test_a_write_that_waits_for_another_does_not_hang_the_service(project):
    blocked = """
        import threading
        outlet, inlet = os.pipe()
        threading.Timer(0.2, os.write, (inlet, b"new")).start()
        os.splice(outlet, os.open("kept", os.O_WRONLY), 3)
    """
    result = run(project, {"blocked": play(blocked, POWER_LOSS, holds("kept", "old"))})["blocked"]

    assert "others had to pass it" in trouble(result)


def test_where_the_lab_cannot_trace_the_service_does_not_start(project):
    if not shutil.which("strace"):
        lacking("strace is not on PATH")
    command = ["strace", "-fo", "/dev/null", "--seccomp-bpf", "-e", "ptrace", BIN / "cyberlab", "run"]
    command.append(write(project, play(UNSYNCED, POWER_LOSS, holds("kept", "old"))))

    ran = subprocess.run(
        command, cwd=project.folder, env=project.env, capture_output=True, text=True, timeout=60
    )

    assert ran.returncode == 3, ran.stdout + ran.stderr
    assert "its disk cannot be watched: ptrace is forbidden here, or a debugger is using it" in ran.stdout
