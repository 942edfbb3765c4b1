"""Starting a private Ray cluster or joining the user's, and what a worker takes of it."""

import logging
import os
import secrets
import socket
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from lampwright.agent.settings import Settings
from lampwright.tasks.errors import InputError, LampwrightError

LOCAL = "local"

_PRIVATE = {
    # Despite its name, this works everywhere. Without it Ray listens on every interface, and finds the
    # node's address by connecting a socket to a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
# Only text crosses it. Ray's default is 30% of the machine's memory.
_OBJECT_STORE_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Placement:
    workers: int
    threads: int
    """Of each worker. Sums depend on it, so it never depends on the number of workers."""
    resources: dict[str, int]


def join(settings: Settings) -> Placement:
    """The connection lasts as long as the process, since Ray has only one for all agents."""
    assert settings.ray is not None
    wants_gpus = settings.device != "cpu" and settings.base_url is None
    if settings.ray == LOCAL:
        start_local(wants_gpus)
    else:
        _attach(settings.ray)
    import ray

    offered = ray.cluster_resources()
    gpus = int(offered.get("GPU", 0)) if wants_gpus else 0
    asked = os.environ.get("OMP_NUM_THREADS", "")
    threads = max(1, int(asked)) if asked.isdecimal() else 1
    workers = settings.workers or gpus or 1
    if gpus or settings.device == "cuda":
        room, resources = gpus, {"num_cpus": 0, "num_gpus": 1}
    elif settings.ray == LOCAL:
        room, resources = workers, {"num_cpus": 0}
    else:
        room, resources = int(offered.get("CPU", 0)) // threads, {"num_cpus": threads}
    if workers > room:
        each = "a GPU" if "num_gpus" in resources else f"{threads} of its CPUs"
        raise InputError(f"The cluster has room for {room} workers with {each} each, not for {workers}.")
    return Placement(workers, threads, resources)


def start_local(wants_gpus: bool) -> None:
    """A cluster that listens on loopback alone and contacts nothing else."""
    # A token of its own keeps the machine's other users out, and Ray from writing one to the home folder.
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with patch.dict(os.environ, _PRIVATE | token):
        import ray
        from ray._private import accelerators, ray_constants
        from ray._private.node import Node

        if ray.is_initialized():
            return
        # A count that is given is not detected, and detecting a TPU asks the cloud's metadata service.
        undetected = dict.fromkeys(accelerators.get_all_accelerator_resource_names() - {"GPU"}, 0.0)
        # Even with the dashboard and usage reports off, Ray starts the dashboard's process, which asks three
        # clouds' metadata services where it is. No option stops that. A Ray without these names fails here.
        with patch.object(Node, "start_api_server"), patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False):
            _init(
                LOCAL,
                num_cpus=0,  # Ray starts an idle process for each.
                num_gpus=_count_gpus() if wants_gpus else 0,
                resources=undetected,
                object_store_memory=_OBJECT_STORE_BYTES,
                include_dashboard=False,
            )


def _init(address: str, **options: Any) -> None:
    import ray

    # Whatever its options, Ray would report a worker's death on stdout, in the middle of --json output.
    with patch("ray._private.worker.listen_error_messages"):
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)


def _count_gpus() -> int:
    import torch

    return torch.cuda.device_count()


def _attach(address: str) -> None:
    import ray

    if ray.is_initialized():
        return
    if address != "auto":
        _knock(address)
    try:
        _init(address)
    except (OSError, ValueError, RuntimeError) as error:
        raise LampwrightError(f"Cannot join the Ray cluster at {address}: {error}") from error


def _knock(address: str) -> None:
    """Ray would go on trying a wrong address for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise InputError(f"--ray needs local, auto or the HOST:PORT of a cluster's head, not {address!r}.")
    try:
        socket.create_connection((host, port), timeout=10).close()
    except OSError as error:
        raise LampwrightError(f"Cannot reach a Ray cluster at {address}: {error}") from error
