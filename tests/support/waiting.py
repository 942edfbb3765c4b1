"""Waiting for something that must happen, however busy the machine is."""

import time

PATIENCE = 600
"""In seconds. It only ends a test that would otherwise hang, so no passing test comes near it."""


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.01)
