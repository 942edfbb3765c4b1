"""A real llama.cpp server on loopback."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest


def find_llama_server():
    """The program's path, or skips the test."""
    return shutil.which("llama-server") or pytest.skip("llama-server is not on PATH")


@contextmanager
def llama_server(model_file, *, name="smollm2", context=1024, slots=2, options=()):
    """Serves a GGUF file under a name, with that context in each slot, and gives the base URL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [find_llama_server(), "--model", model_file, "--alias", name, "--host", "127.0.0.1"]
    command += ["--port", port, "--ctx-size", context * slots, "--parallel", slots, "--threads", 1, *options]
    log_file = model_file.with_suffix(f".{port}.log")
    with log_file.open("w") as log, subprocess.Popen(map(str, command), stdout=log, stderr=log) as server:
        try:
            deadline = time.monotonic() + 300
            while not _is_ready(port):
                assert server.poll() is None, log_file.read_text()
                assert time.monotonic() < deadline, log_file.read_text()
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _is_ready(port):
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
