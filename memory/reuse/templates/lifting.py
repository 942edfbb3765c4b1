"""Rewrites a program to take the problem's values as parameters. Nothing here runs it."""

import ast
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from lampwright.memory.reuse.templates.matching import Matches, match_sites
from lampwright.memory.reuse.templates.sites import Site, find_sites
from lampwright.memory.reuse.templates.values import Mention


@dataclass(frozen=True)
class Lifted:
    code: str
    parameters: dict[str, int]
    """It maps each name that the code expects to the position of its value in the question."""
    inputs: list[set[int]]
    """These are the same positions, grouped where a statement lists them side by side."""


def lift(program: str, given: Sequence[Mention], fixed: Collection[int] = ()) -> Lifted:
    """Puts a name in place of each given value in the program, except those at the fixed positions."""
    tree = ast.parse(program)
    _remove_preamble(tree)
    matches = match_sites(find_sites(tree, given), given)
    matches = {site: position for site, position in matches.items() if position not in fixed}
    stem = "value_"
    while stem in program:
        stem = f"given_{stem}"
    names = {position: f"{stem}{position + 1}" for position in sorted(set(matches.values()))}
    inputs = _inputs(tree, matches)
    code = ast.unparse(_Lifter({site: names[position] for site, position in matches.items()}).visit(tree))
    return Lifted(code, {name: position for position, name in names.items()}, inputs)


def _inputs(tree: ast.Module, matches: Matches) -> list[set[int]]:
    at_node = {site.node: position for site, position in matches.items()}
    lists = [
        {at_node[element] for element in node.elts if element in at_node}
        for node in ast.walk(tree)
        if isinstance(node, ast.List | ast.Set)
    ]
    alone = set(matches.values()).difference(*lists)
    return [*filter(None, lists), *({position} for position in sorted(alone))]


def _remove_preamble(tree: ast.Module) -> None:
    """Drops docstrings, which like comments describe the old values, and imports that must come first."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef):
            has_docstring = len(node.body) > 1 and ast.get_docstring(node) is not None
            body = node.body[1:] if has_docstring else node.body
            node.body = [s for s in body if not (isinstance(s, ast.ImportFrom) and s.module == "__future__")]


class _Lifter(ast.NodeTransformer):
    def __init__(self, names: dict[Site, str]) -> None:
        self._names = names
        self._sites: defaultdict[ast.AST, list[Site]] = defaultdict(list)
        for site in names:
            self._sites[site.node].append(site)

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.JoinedStr):
            return ast.JoinedStr([part for each in node.values for part in self._parts(each)])
        if node not in self._sites:
            return self.generic_visit(node)
        site = self._sites[node][0]
        if site.mention is not None:
            return ast.JoinedStr(self._parts(site.node))
        return ast.parse(site.form.format(self._names[site]), mode="eval").body

    def _parts(self, node: ast.expr) -> list[ast.expr]:
        """Turns a string, or one part of an f-string, into the parts of an f-string."""
        if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
            self.generic_visit(node)
            return [node]
        fields = sorted(
            (site.mention.start, site.mention.end, self._names[site])
            for site in self._sites.get(node, ())
            if site.mention is not None
        )
        parts: list[ast.expr] = []
        done = 0
        for start, end, name in fields:
            parts += [ast.Constant(node.value[done:start]), ast.FormattedValue(ast.Name(name), -1)]
            done = end
        return [*parts, ast.Constant(node.value[done:])]
