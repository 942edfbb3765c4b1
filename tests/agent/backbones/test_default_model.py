"""Which model a machine gets. The hub's cache holds configs alone here, so nothing is downloaded."""

from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from lampwright.agent.backbones import devices, precision
from lampwright.agent.backbones.catalogue import CPU_DEFAULTS
from lampwright.agent.executors.local import LocalExecutor
from lampwright.agent.settings import Settings
from lampwright.rewards.calibration import Calibration
from lampwright.rewards.verifiers import VERIFIERS

LARGE, SMALL, LAST = CPU_DEFAULTS


@pytest.fixture
def choose(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    def choose(gigabytes, cached=CPU_DEFAULTS, container="max", has_int8=True, **settings):
        for name in cached:
            repository, commit = tmp_path / f"models--{name.replace('/', '--')}", "0" * 40
            for file, text in {
                "refs/main": commit,
                f"snapshots/{commit}/config.json": '{"model_type": "llama"}',
            }.items():
                (repository / file).parent.mkdir(parents=True, exist_ok=True)
                (repository / file).write_text(text)
        (tmp_path / "limit").write_text(f"{container}\n")
        monkeypatch.setattr(devices, "_LIMITS", [tmp_path / "limit"])
        monkeypatch.setattr(devices.psutil, "virtual_memory", lambda: SimpleNamespace(total=gigabytes * 1e9))
        monkeypatch.setattr(precision, "has_int8_kernels", lambda: has_int8)
        monkeypatch.setattr(precision, "has_bfloat16", lambda _: False)
        notices = []
        return LocalExecutor(notices.append, {}).find_model(Settings(device="cpu", **settings))[1], notices

    return choose


def test_a_machine_with_the_memory_gets_the_model_that_can_reason(choose):
    card, notices = choose(12)
    assert (card.name, len(notices)) == ("HuggingFaceTB/SmolLM3-3B", 1)


@pytest.mark.parametrize(
    ("machine", "reason"),
    [
        ({"gigabytes": 8}, "needs 10.1 GB of memory here, and there are 8.0 GB"),
        ({"gigabytes": 64, "container": 6 * 10**9}, "there are 6.0 GB"),
        ({"gigabytes": 16, "has_int8": False}, "needs 19.4 GB"),
        ({"gigabytes": 16, "precision": "float32"}, "needs 19.4 GB"),
        ({"gigabytes": 24, "solver": "nabla"}, "needs 31.8 GB"),
    ],
)
def test_any_other_gets_a_smaller_one_and_is_told_why(choose, machine, reason):
    card, notices = choose(**machine)
    assert card.name == SMALL
    assert reason in notices[0]


def test_without_the_hub_the_model_that_is_cached_is_used(choose):
    card, notices = choose(32, cached=[LAST])
    assert (card.name, notices[0]) == (LAST, f"The hub did not give {LARGE}.")


def test_the_default_has_a_calibration_of_its_own_and_an_unknown_model_has_none(choose):
    default, last = choose(32)[0], choose(32, model=LAST)[0]
    own, other = (Calibration.packaged(card.name) for card in (default, last))
    assert own.weights.keys() == other.weights.keys() >= VERIFIERS.keys()
    assert own != other
    assert not Calibration.packaged("someone/else").knows_verifiers
