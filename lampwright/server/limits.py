"""How much a host takes on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    queue: int = 128
    """Chat requests and `--host` waves that are waiting or running."""
    body_bytes: int = 2 * 2**20
    body_seconds: float = 30
    held_bytes: int = 4 * 2**30
    """Of the latents, replies and searches that are kept for all `--host` waves together."""
    idle_seconds: float = 900
    """Between two calls of a wave, while its client runs programs or curates."""
    drain_seconds: float = 300
