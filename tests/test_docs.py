"""The manual says what the product does."""

import os
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from itertools import pairwise
from pathlib import Path

import pytest
import typer

from lampwright import Result
from lampwright.agent.backbones.diffusion.schedule import Schedule
from lampwright.agent.graph import solving_graph
from lampwright.agent.learning.graph import learning_graph
from lampwright.agent.search import search_graph
from lampwright.agent.settings import Settings
from lampwright.agent.solvers.settings import LampSettings, NablaSettings, ParticleSettings
from lampwright.cli import app
from lampwright.config import assign
from lampwright.repl.commands import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def quoted(name):
    return set(re.findall(r"`([^` =]+)", (ROOT / "docs" / name).read_text()))


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    commands = [["bash", "-eo", "pipefail", "-c", block] for block in blocks(page, "sh")]
    commands += [[sys.executable, "-c", block] for block in blocks(page, "python")]
    for command in commands:
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, (command[-1], done.stderr)


@each_page
def test_commands_that_need_other_machines_have_real_options_and_settings(page):
    for block in blocks(page, "console"):
        for line in re.findall(r"^\$ lampwright (\w[^>#\n]*)", block.replace("\\\n", ""), re.MULTILINE):
            name, *arguments = shlex.split(line)
            command = typer.main.get_command(app).commands[name]
            command.make_context(name, arguments.copy())
            common = [value for option, value in pairwise(arguments) if option == "--set"]
            arms = [value for option, value in pairwise(arguments) if option in ("--arm", "--vary")]
            for arm in ["", *arms]:
                Settings.of(assign({}, common + arm.partition(",")[0].split()))


@each_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_every_setting_command_and_field_is_described():
    sections = {
        "lamp": LampSettings,
        "particles": ParticleSettings,
        "nabla": NablaSettings,
        "diffusion": Schedule,
    }
    names = {f"{section}.{name}" for section, model in sections.items() for name in model.model_fields}
    names |= Settings.model_fields.keys() - sections.keys()
    assert names | set(typer.main.get_command(app).commands) <= quoted("reference.md")
    assert set(COMMANDS) <= quoted("guide.md")
    assert set(Result.model_fields) <= quoted("formats.md")
    Settings.of(tomllib.loads(*blocks(ROOT / "docs/reference.md", "toml")))


def test_the_settings_tables_are_made_from_the_code():
    script = runpy.run_path(str(ROOT / "scripts/settings_tables.py"))
    page = (ROOT / "docs/reference.md").read_text()
    assert script["with_tables"](page) == page, "Run scripts/settings_tables.py."


def test_the_drawing_is_the_graph():
    graphs = (solving_graph(), search_graph(), learning_graph())
    drawn = [graph.get_graph().draw_mermaid(with_styles=False) for graph in graphs]
    assert blocks(ROOT / "docs/architecture.md", "mermaid") == drawn


def test_a_wheel_would_have_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {
        Path(folder).relative_to(ROOT)
        for folder, _, files in os.walk(ROOT / "lampwright", followlinks=True)
        if files and not folder.endswith("__pycache__")
    }
    assert sorted(".".join(folder.parts) for folder in folders) == sorted(listed)
