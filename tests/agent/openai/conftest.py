from contextlib import ExitStack, closing

import pytest
from support.fake_server import FakeServer

from lampwright.agent.backbones.openai.backbone import ServerBackbone


@pytest.fixture(autouse=True)
def no_real_key(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "LAMPWRIGHT_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def notices():
    return []


@pytest.fixture
def connect(notices):
    """Starts a scripted server, and gives a backbone on it and the server."""
    with ExitStack() as stack:

        def start(script, **options):
            server = stack.enter_context(script if isinstance(script, FakeServer) else FakeServer(script))
            options = {"model": server.model, "base_url": server.url, "retry_waits": (0, 0, 0)} | options
            return stack.enter_context(closing(ServerBackbone(notify=notices.append, **options))), server

        yield start
