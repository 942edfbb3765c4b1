"""Rewrites the tables of docs/reference.md from the settings' defaults and docstrings.

Fields that follow each other share the docstring under the last of them.
"""

import ast
import inspect
import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from lampwright.agent import settings
from lampwright.agent.backbones.diffusion.schedule import Schedule
from lampwright.agent.backbones.settings import ModelSettings
from lampwright.agent.solvers.settings import LampSettings, NablaSettings, ParticleSettings, SearchOptions
from lampwright.agent.spending import SpendingSettings
from lampwright.tasks.settings import ReadingSettings, TaskSettings

TABLES: dict[str, dict[type[BaseModel], str]] = {
    "task": {TaskSettings: "", ReadingSettings: ""},
    "model": {settings.Settings: "", ModelSettings: "", SpendingSettings: ""},
    "search": {SearchOptions: "", settings.RewardSettings: "", settings.MemorySettings: ""},
    "solvers": {
        LampSettings: "lamp.",
        ParticleSettings: "particles.",
        NablaSettings: "nabla.",
    },
    "diffusion": {Schedule: "diffusion."},
}
# The sections have tables of their own, and the seed is listed with the task.
_ELSEWHERE = {(ModelSettings, "diffusion"), (SearchOptions, "seed")}


def named(section: type[BaseModel], prefix: str, name: str) -> str:
    """The setting, with its default unless that is nothing or is a family's to choose."""
    default = section.model_fields[name].default
    if section is Schedule or not isinstance(default, int | float | str) or default == "":
        return f"`{prefix}{name}`"
    return f"`{prefix}{name}={str(default).lower() if isinstance(default, bool) else default}`"


def rows(section: type[BaseModel], prefix: str) -> Iterator[str]:
    [definition], names = ast.parse(inspect.getsource(section)).body, list[str]()
    for statement in ast.iter_child_nodes(definition):
        match statement:
            case ast.AnnAssign(ast.Name(name)) if (section, name) not in _ELSEWHERE:
                names.append(named(section, prefix, name))
            case ast.Expr(ast.Constant(str(text))) if names:
                yield f"- {', '.join(names)}: {text}\n"
                names = []


def with_tables(page: str) -> str:
    def filled(found: re.Match[str]) -> str:
        lines = (row for section, prefix in TABLES[found[1]].items() for row in rows(section, prefix))
        return f"<!--settings:{found[1]}-->\n{''.join(lines)}<!--end-->"

    return re.sub(r"<!--settings:(\w+)-->.*?<!--end-->", filled, page, flags=re.DOTALL)


if __name__ == "__main__":
    reference = Path(__file__).parents[1] / "docs/reference.md"
    reference.write_text(with_tables(reference.read_text()))
