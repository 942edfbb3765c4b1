import pytest

from lampwright.memory.store import Memory

from .helpers import HashedEmbedder


@pytest.fixture
def open_memory(tmp_path):
    """Opens a memory in the test's folder with the cheap embedder, and closes it afterwards."""
    opened = []

    def open_(name="memory.db", **options):
        opened.append(Memory.open(tmp_path / name, **{"embedder": HashedEmbedder(), **options}))
        return opened[-1]

    yield open_
    for memory in opened:
        memory.close()


@pytest.fixture
def memory(open_memory):
    return open_memory()
