from ..store.conftest import memory, open_memory

__all__ = ["memory", "open_memory"]
