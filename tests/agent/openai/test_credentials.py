"""Which server is sent which key. Every server here is a scripted one on loopback."""

import pytest
from support.fake_server import FakeServer, HttpError

from lampwright import LampwrightError, Solver
from lampwright.agent.backbones.openai.credentials import is_openai

OPENAI = {
    "OPENAI_API_KEY": "made-up-key",
    "OPENAI_ADMIN_KEY": "made-up-admin",
    "OPENAI_ORG_ID": "made-up-organisation",
    "OPENAI_PROJECT_ID": "made-up-project",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway: made-up-header",
}


@pytest.fixture(autouse=True)
def openai_account(no_real_key, monkeypatch):
    for name, value in OPENAI.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def server():
    with FakeServer(lambda body: r"\boxed{4}") as server:
        yield server


def solve(server, **settings):
    with Solver("fake", base_url=server.url, solver="direct", **{"memory_mode": "off"} | settings) as solver:
        return solver.solve("What is 2 + 2?")


def sent(server, name):
    return {headers[name] for headers in server.headers}


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://api.openai.com/v1", True),
        ("https://API.OpenAI.com:443/v1/", True),
        ("https://eu.api.openai.com/v1", True),
        ("https://gateway.example/openai/v1", True),
        ("https://gateway.example/other/v1", False),
        ("http://api.openai.com/v1", False),
        ("https://notapi.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://other.example/api.openai.com", False),
        ("http://[", False),
    ],
)
def test_which_addresses_count_as_openai(monkeypatch, url, expected):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/openai/v1/")
    assert is_openai(url) is expected


@pytest.mark.parametrize("custom", ["X-Gateway: made-up-header", "authorization: Bearer made-up\nA: made-up"])
def test_another_server_gets_nothing_of_the_openai_account(server, monkeypatch, custom):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", custom)
    assert solve(server).answer == "4"
    assert sent(server, "Authorization") == {"Bearer none"}
    assert "made-up" not in "".join(map(str, server.headers))


def test_the_server_in_openai_base_url_gets_the_account(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("LAMPWRIGHT_API_KEY", "for-another-provider")
    solve(server)
    assert sent(server, "Authorization") == {"Bearer made-up-key"}
    assert sent(server, "OpenAI-Organization") == {"made-up-organisation"}
    assert sent(server, "OpenAI-Project") == {"made-up-project"}


@pytest.mark.parametrize(("setting", "key"), [(None, "from-variable"), ("from-setting", "from-setting")])
def test_a_key_goes_to_the_base_url_and_not_to_a_curator_elsewhere(server, monkeypatch, setting, key):
    monkeypatch.setenv("LAMPWRIGHT_API_KEY", "from-variable")
    with FakeServer(lambda body: "Nothing to add.") as curator:
        solve(
            server,
            api_key=setting,
            memory_mode="cumulative",
            curator_model="fake",
            curator_base_url=curator.url,
        )
    assert sent(server, "Authorization") == {f"Bearer {key}"}
    assert sent(curator, "Authorization") == {"Bearer none"}


def test_a_curator_on_the_same_server_gets_its_key(server, monkeypatch):
    monkeypatch.setenv("LAMPWRIGHT_API_KEY", "from-variable")
    solve(server, memory_mode="cumulative", curator_model="larger")
    assert "larger" in {request["model"] for request in server.requests}
    assert sent(server, "Authorization") == {"Bearer from-variable"}


def test_a_refusal_says_that_the_openai_key_was_withheld(server):
    server.reply = lambda body: HttpError(401)
    with pytest.raises(LampwrightError, match=r"Set LAMPWRIGHT_API_KEY.* OPENAI_API_KEY was not sent"):
        solve(server)
