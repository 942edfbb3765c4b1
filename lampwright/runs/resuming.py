"""The settings under which an unfinished run is continued."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lampwright.agent.agent import Agent
from lampwright.agent.spending import SpendingSettings
from lampwright.runs.results_file import SPEED_SETTINGS, recorded_settings
from lampwright.tasks.errors import InputError
from lampwright.tasks.settings import ReadingSettings

# A results file never gets to choose what is executed, contacted, written to or shown the key.
_NEVER_ADOPTED = {"check", "base_url", "host", "curator_model", "curator_base_url", "memory"}
_NEVER_ADOPTED |= {"reward", "learn_from_key", "allow_unconfined"}
# Left to their defaults, these follow the machine.
_NEVER_ADOPTED |= {"precision", "context"}
# What the reading settings decide is compared instead, problem by problem.
_FREE_TO_CHANGE = {
    *SPEED_SETTINGS,
    *ReadingSettings.model_fields,
    *SpendingSettings.model_fields,
    "check_timeout",
    "api_key",
}
# The first release had no such settings, and behaved as these values do.
_FIRST_RELEASE = dict.fromkeys(
    ("repair", "trust_memory", "replay", "two_routes", "refit", "lazy_verifiers"), False
)


def continuing(agent: Agent, out: Path, earlier: Mapping[str, Any]) -> Agent:
    """The agent, or one like it that has the defaults which the earlier run began under."""
    before = _FIRST_RELEASE | recorded_settings(earlier)
    now = recorded_settings({"settings": agent.settings.record()})
    # The first release did not record which settings were given.
    given_then = earlier.get("given", [name for name in _NEVER_ADOPTED if before.get(name) is not None])
    given = {*given_then, *agent.given} - _FREE_TO_CHANGE
    # What has a digest is compared by that, wherever it is now. A memory that learns must hold the run.
    digests = earlier.get("contents", {})
    moved = (digests.keys() & agent.contents.keys() & given) | (
        {"memory"} if agent.settings.learns else set()
    )
    _refuse_differences(out, {name: (before.get(name), now.get(name)) for name in sorted(given - moved)})

    defaulted = sorted(before.keys() - given - _NEVER_ADOPTED - _FREE_TO_CHANGE - {"model_revision"})
    defaulted = [name for name in defaulted if not name.startswith("extra_body")]
    # Today's default of max_tokens is not known until the model has loaded.
    if changed := [
        n for n in defaulted if n in now and n != "max_tokens" and before[n] not in (None, now[n])
    ]:
        agent.notify(f"{out} continues as it began, with {', '.join(f'{n}={before[n]}' for n in changed)}.")
    defaults: dict[str, Any] = {}
    for name in defaulted:
        section, _, part = name.rpartition(".")
        (defaults.setdefault(section, {}) if section else defaults)[part] = before[name]
    agent = agent.with_defaults(defaults)
    _refuse_differences(out, {"model_revision": (before["model_revision"], agent.card.revision)})
    if changed := [name for name, digest in digests.items() if agent.contents.get(name, digest) != digest]:
        raise InputError(
            f"{out} was made with other contents: {' and '.join(f'--{name}' for name in changed)} has been "
            "edited or replaced since. Put it back, or use another --out."
        )
    return agent


def _refuse_differences(out: Path, values: Mapping[str, tuple[Any, Any]]) -> None:
    if differences := [
        f"{name} was {was!r} and is now {now!r}" for name, (was, now) in values.items() if was != now
    ]:
        raise InputError(f"{out} was made with other settings: {'; '.join(differences)}. Use another --out.")
