import pytest
from support.fake_server import FakeServer

pytest.register_assert_rewrite("released.commands", "released.recordings")


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The scripted model. Commands run in the test's own folder."""
    from released.scripted import reply_to

    monkeypatch.chdir(tmp_path)
    with FakeServer(reply_to) as server:
        yield server
