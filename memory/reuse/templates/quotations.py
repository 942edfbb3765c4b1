"""The texts and lists that a program quotes from its question, and the program for another such question."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

_MOST_LITERALS = 200


@dataclass(frozen=True)
class _Quotation:
    """One place in the question where a literal of the program stands."""

    start: int
    end: int
    node: ast.expr
    separators: tuple[str, ...]
    """What parts the items of a list there, and then those of its inner lists."""
    item_type: type

    def read(self, text: str, depth: int = 0) -> object:
        """Raises ValueError if the text is not of the literal's type."""
        if depth < len(self.separators):
            items = [self.read(item, depth + 1) for item in text.split(self.separators[depth])]
            return tuple(items) if isinstance(self.node, ast.Tuple) and not depth else items
        if self.item_type is str:
            return text
        return int(text) if text.lstrip("-").isdigit() else float(text)


def requoted(tree: ast.Module, old: str, new: str) -> str | None:
    """The program for the new question. None unless that differs from the old only in what is quoted."""
    quotations = _quotations(tree, old)
    if not quotations or (texts := _in_their_places(quotations, old, new)) is None:
        return None
    try:
        # A literal may stand in several places, some by chance. The one that has changed is the real one.
        values: dict[ast.AST, Any] = {
            quotation.node: quotation.read(text)
            for quotation, text in zip(quotations, texts, strict=True)
            if text != old[quotation.start : quotation.end]
        }
    except ValueError:
        return None
    return ast.unparse(_Replacer(values).visit(tree)) if values else None


def _quotations(tree: ast.Module, question: str) -> list[_Quotation]:
    """In the question's order. Where two overlap, as a sentence and its words do, the longer counts."""
    literals = list(_literals(tree))[:_MOST_LITERALS]
    found = [quotation for node, value in literals for quotation in _places(node, value, question)]
    kept: list[_Quotation] = []
    for quotation in sorted(found, key=lambda each: each.start - each.end):
        if all(quotation.end < other.start or other.end < quotation.start for other in kept):
            kept.append(quotation)
    return sorted(kept, key=lambda quotation: quotation.start)


def _literals(node: ast.AST) -> Iterator[tuple[ast.expr, Any]]:
    if isinstance(node, ast.Constant | ast.UnaryOp | ast.List | ast.Tuple):
        try:
            yield node, ast.literal_eval(node)
            return
        except (ValueError, TypeError):
            pass
    for child in ast.iter_child_nodes(node):
        yield from _literals(child)


def _places(node: ast.expr, value: Any, question: str) -> Iterator[_Quotation]:
    item, depth = value, 0
    while isinstance(item, list | tuple) and item:
        item, depth = item[0], depth + 1
    if type(item) not in (str, int, float) or not any(map(str.isalnum, str(item))):
        return
    named: set[int] = set()
    pattern = _pattern(value, 0, named)
    if named != set(range(depth)):  # A list of one item does not show how its items would be parted.
        return
    for match in re.finditer(rf"(?<![\w.]){pattern}(?!\w|\.\d)", question):
        separators = tuple(match[f"gap{level}"] for level in range(depth))
        yield _Quotation(*match.span(), node, separators, type(item))


def _pattern(value: object, depth: int, named: set[int]) -> str:
    """Matches the value as a question would write it, with one separator throughout each depth of list."""
    if not isinstance(value, list | tuple):
        return re.escape(str(value)) + "0*" * isinstance(value, float)
    pattern = ""
    for index, item in enumerate(value):
        if index:
            pattern += f"(?P=gap{depth})" if depth in named else rf"(?P<gap{depth}>\W+?)"
            named.add(depth)
        pattern += _pattern(item, depth + 1, named)
    return pattern


def _in_their_places(quotations: Sequence[_Quotation], old: str, new: str) -> list[str] | None:
    """What the new question has in place of each quotation. None if it is worded otherwise around them."""
    opening, closing = old[: quotations[0].start], old[quotations[-1].end :]
    if not (new.startswith(opening) and new.endswith(closing)):
        return None
    rest, texts = new[len(opening) : len(new) - len(closing)], []
    for before, after in pairwise(quotations):
        text, _, rest = rest.partition(old[before.end : after.start])
        texts.append(text)
    return [*texts, rest] if all(texts) and rest else None


class _Replacer(ast.NodeTransformer):
    def __init__(self, values: dict[ast.AST, Any]) -> None:
        self._values = values

    def visit(self, node: ast.AST) -> ast.AST:
        return ast.Constant(self._values[node]) if node in self._values else self.generic_visit(node)
