"""The options of every command that solves problems, and how they become settings."""

import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from lampwright.agent.names import LampVariant, PrecisionName
from lampwright.agent.solvers import SOLVERS
from lampwright.cli.options import Command, option_group
from lampwright.tasks.errors import InputError
from lampwright.tasks.text import wide_encoding

Values = dict[str, Any]
"""Settings as the user gave them, before they are checked."""

# The rest are reached with --set or --config. None stands for "not given", so that a config file can speak.
_OPTIONS: dict[str, tuple[Any, str]] = {
    "model": (str, "A Hugging Face id, a folder, countdown-tiny, or a served model's name."),
    "base_url": (str, "An OpenAI-compatible server. Its key is read from OPENAI_API_KEY."),
    "host": (str, "The URL of a `lampwright serve`. Its token is read from LAMPWRIGHT_TOKEN."),
    "solver": (str, f"One of {', '.join(SOLVERS)}. Default: lamp, or best-of-n on a server."),
    "budget": (int, "The most full generations for one problem, the first included. Default: 3."),
    "reward": (str, "auto (default), self, rules, checker, model:ID, or oracle, which uses the answer key."),
    "check": (str, "FILE.py:FUNCTION, your own checker of (question, answer)."),
    "lamp_variant": (LampVariant, "Default: corrected."),
    "memory": (Path, "The memory database. Default: in your data folder, or LAMPWRIGHT_HOME."),
    "memory_mode": (str, "adaptive (default), off, empty, history, retrieval, cumulative or synthesis."),
    "freeze_memory": (bool, "Recall from the memory without writing to it."),
    "learn_from_key": (bool, "Tell the curator whether each answer matched the answer key."),
    "curator_model": (str, "The model that curates. Default: the one that solves."),
    "curator_base_url": (str, "The curator's server. Default: --base-url."),
    "max_tokens": (int, "The longest reply. Default: 256 for diffusion, 512 for causal, 2048 on a server."),
    "thinking": (bool, "Let the model think before it replies, if its chat template has a thinking mode."),
    "batch_size": (int, "Problems that see the same memory and share model passes. Default: 1."),
    "seed": (int, "Decides generated puzzles and all sampling. Default: 0."),
    "device": (str, "auto (default), cpu, cuda, cuda:1 and so on."),
    "precision": (PrecisionName, "Default: auto, the fastest that is safe on this device."),
    "config": (Path, "A TOML file of settings. Options override it."),
    "set": (list[str], "NAME=VALUE for any setting, such as lamp.rate=0.1. Repeatable."),
}
_CLUSTER_OPTIONS: dict[str, tuple[Any, str]] = {
    "ray": (str, "Spread the waves over a Ray cluster: its address, or local."),
    "workers": (int, "With --ray: how many model replicas."),
}


def _as_values(options: Mapping[str, tuple[Any, str]]) -> Callable[[Command], Command]:
    annotated = {
        name: Annotated[kind | None, typer.Option(f"--{name.replace('_', '-')}", help=text)]
        for name, (kind, text) in options.items()
    }
    return option_group("values", annotated, _values)


def _values(**given: Any) -> Values:
    values = _read_config(given.pop("config")) if "config" in given else {}
    assignments = given.pop("set", [])
    if "lamp_variant" in given:
        assignments = [f"lamp.variant={given.pop('lamp_variant')}", *assignments]
    return assign(values | given, assignments)


def assign(values: Values, assignments: Iterable[str]) -> Values:
    """The values with each NAME=VALUE or SECTION.NAME=VALUE applied."""
    values = dict(values)
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise InputError(f"{assignment!r} is not of the form NAME=VALUE.")
        section, _, name = name.replace("-", "_").rpartition(".")
        value = None if text == "default" else text
        if not section:
            values[name] = value
        elif isinstance(values.get(section) or {}, dict):
            values[section] = (values.get(section) or {}) | {name: value}
        else:
            raise InputError(f"The setting {section} has no parts.")
    return values


def _read_config(path: Path) -> Values:
    def underscored(table: Values) -> Values:
        return {k.replace("-", "_"): underscored(v) if isinstance(v, dict) else v for k, v in table.items()}

    try:
        data = path.read_bytes()
        return underscored(tomllib.loads(data.decode(wide_encoding(data) or "utf-8-sig")))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error


with_settings = _as_values(_OPTIONS)
with_batch_settings = _as_values(_OPTIONS | _CLUSTER_OPTIONS)
