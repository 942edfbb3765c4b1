"""What a program cannot do, tried on files, listeners and processes that the tests make."""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support.waiting import PATIENCE, eventually

from lampwright.tasks.sandbox import Limits, Sandbox, seccomp
from lampwright.tasks.sandbox.confinement import for_this_system

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="looks at Linux's /proc")


@pytest.fixture(scope="module", params=for_this_system())
def sandbox(request):
    sandbox = Sandbox(
        limits=Limits(seconds=PATIENCE, disk_bytes=10**6),
        confinements={request.param: for_this_system()[request.param]},
    )
    if not sandbox.available:
        pytest.skip(f"{request.param} does not work on this machine")
    return sandbox


def assert_refused(sandbox, code):
    execution = sandbox.run(code)
    assert execution.status == "error"
    assert re.search(r"^(Permission|FileNotFound|OS)Error", execution.output, re.MULTILINE), execution.output


@pytest.mark.parametrize(
    "attempt",
    [
        "open(file).read()",
        "os.listdir(folder)",
        "open(file, 'a').write('more')",
        "open(folder + '/new', 'w')",
        "os.remove(file)",
        "os.rename(file, 'mine')",
        "os.truncate(file, 0)",
        "os.chmod(file, 0o777)",
        "os.link(file, 'mine')",
        "os.symlink(file, 'mine'); open('mine').read()",
    ],
)
def test_the_users_files_are_out_of_reach(sandbox, tmp_path, attempt):
    file = tmp_path / "diary.txt"
    file.write_text("private")
    mode = file.stat().st_mode
    assert_refused(sandbox, f"import os\nfile, folder = {str(file)!r}, {str(tmp_path)!r}\n{attempt}")
    assert (list(tmp_path.iterdir()), file.read_text(), file.stat().st_mode) == ([file], "private", mode)


def test_libraries_are_not_writable(sandbox):
    assert_refused(sandbox, "import json, os\nos.open(json.__file__, os.O_WRONLY)")


def test_the_users_environment_is_out_of_reach(sandbox, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up")
    execution = sandbox.run("import os\ndict(os.environ)")
    assert execution.status == "ok"
    assert "sk-made-up" not in execution.output
    assert_refused(sandbox, f"open('/proc/{os.getpid()}/environ')")


@pytest.mark.parametrize("kind", ["SOCK_STREAM", "SOCK_DGRAM"])
def test_no_socket_opens(sandbox, kind):
    with socket.socket(type=getattr(socket, kind)) as listener:
        listener.bind(("127.0.0.1", 0))
        if kind == "SOCK_STREAM":
            listener.listen()
        assert_refused(
            sandbox, f"from socket import *\nsocket(type={kind}).connect({listener.getsockname()})"
        )


@linux_only
@pytest.mark.parametrize(
    "attempt",
    [
        "os.kill(pid, 9)",
        "os.pidfd_open(pid)",
        "fcntl.fcntl(1, fcntl.F_SETOWN, pid)",
        "resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, 3))",
        "os.setpriority(os.PRIO_PROCESS, pid, 19)",
    ],
)
def test_other_processes_are_out_of_reach(sandbox, attempt):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        assert_refused(sandbox, f"import fcntl, os, resource\npid = {bystander.pid}\n{attempt}")
        assert bystander.poll() is None


@pytest.mark.parametrize("attempt", ["os.fork()", "os.execv(sys.executable, ['python', '-V'])"])
def test_no_process_starts(sandbox, attempt):
    assert_refused(sandbox, f"import os, sys\n{attempt}")


@linux_only
def test_a_program_cannot_raise_its_limits(sandbox):
    execution = sandbox.run("import resource\nresource.setrlimit(resource.RLIMIT_AS, (-1, -1))")
    assert "not allowed to raise" in execution.output


@pytest.mark.parametrize(
    "filling",
    [
        "open('one', 'ab', 0).write(bytes(500_000))",
        "open(str(i), 'wb', 0).write(bytes(500_000))",
        pytest.param(
            "kept.append(tempfile.TemporaryFile()); kept[-1].write(bytes(500_000))", marks=linux_only
        ),
    ],
)
def test_a_program_cannot_fill_the_disk(sandbox, filling):
    code = f"import tempfile, time\nkept = []\nfor i in range(20):\n    {filling}\ntime.sleep(600)"
    assert re.search("File too large|No space left|bytes of files", sandbox.run(code).output)


@linux_only
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_program_and_its_folder_go_when_we_do(sandbox, tmp_path, ending):
    script = f"""
import signal
from lampwright.tasks.sandbox import Limits
from lampwright.tasks.sandbox.confinement import for_this_system
from lampwright.tasks.sandbox.process import execute
signal.signal(signal.SIGINT, signal.default_int_handler)
code = "import time; open('started', 'w'); time.sleep(600)"
execute(code, for_this_system()[{sandbox.confinement!r}], Limits(seconds=600))
"""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", script], env=environment, stderr=subprocess.DEVNULL
    ) as parent:
        try:
            eventually(
                lambda: any((folder / "started").exists() for folder in working_folders_under(tmp_path))
            )
        finally:
            parent.send_signal(ending)
    eventually(lambda: not working_folders_under(tmp_path) and not list(tmp_path.iterdir()))


def working_folders_under(folder):
    """One link for each live process that works under the folder."""
    links = [Path("/proc", name, "cwd") for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208
    found = []
    for link in links:
        try:
            if link.readlink().is_relative_to(folder):
                found.append(link)
        except OSError:
            continue
    return found


@pytest.mark.parametrize(
    ("machine", "header"),
    [("x86_64", "x86_64-linux-gnu/asm/unistd_64.h"), ("aarch64", "asm-generic/unistd.h")],
)
def test_system_call_numbers_are_the_kernels(machine, header):
    if not (path := Path("/usr/include", header)).exists():
        pytest.skip(f"{header} is not installed")
    defined = {
        name: int(number) for name, number in re.findall(r"__NR(?:3264)?_(\w+)\s+(\d+)\n", path.read_text())
    }
    defined.setdefault("newfstatat", defined.get("fstatat"))
    column, _ = seccomp.MACHINES[machine]
    assert {name: numbers[column] for name, numbers in seccomp.ALLOWED.items()} == {
        name: defined.get(name) for name in seccomp.ALLOWED
    }
