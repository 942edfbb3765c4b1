"""The places in a program where one of the problem's values may have been written."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum

from lampwright.memory.reuse.templates.values import Mention, mentions

# The digits of a format field, as in {0}, {:.2f} or %3d, are never data.
_FORMAT_FIELD = re.compile(r"\{[^{}\s]*\}|%[-+0#]?[0-9]*(?:\.[0-9]+)?[dfgeirs]")


class Role(IntEnum):
    """What a number does in a program, from the likeliest to be the problem's own to the least."""

    NAMED = 0
    """It is assigned to a name, as in price = 5."""
    INLINE = 1
    """It is used in a calculation, as in total * 5."""
    INCIDENTAL = 2
    """It serves the program itself, as in count += 1, round(x, 2) or repeat=3."""
    TEXT = 3
    """It is inside a string, which may be evaluated or only printed."""


@dataclass(frozen=True, eq=False)
class Site:
    node: ast.expr
    value: Decimal
    """The site may stand for this value of the problem."""
    role: Role
    statement: ast.AST
    form: str = "{}"
    """This template turns that value into the program's number."""
    mention: Mention | None = None
    """It locates a number that is inside a string."""


def find_sites(tree: ast.Module, given: Sequence[Mention]) -> list[Site]:
    """Finds, in order, each number in the program that equals a given value or plainly follows from one."""
    return list(_Finder(tree, given).within(tree, tree, tree))


class _Finder:
    def __init__(self, tree: ast.Module, given: Sequence[Mention]) -> None:
        self._values = {mention.value for mention in given}
        self._percentages = [mention.value for mention in given if mention.is_percentage]
        nodes = list(ast.walk(tree))
        stored = [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
        self._reassigned = {name for name in stored if stored.count(name) > 1}
        self._divisors = {ast.unparse(divisor) for n in nodes if (divisor := _divisor(n))}

    def within(self, node: ast.AST, parent: ast.AST, statement: ast.AST) -> Iterator[Site]:
        if isinstance(node, ast.stmt):
            statement = node
        match node:
            case ast.Constant(value=str(text)):
                yield from self._in_string(node, text, statement)
            case ast.Constant() | ast.UnaryOp() if site := self._at_number(node, parent, statement):
                yield site
            case ast.Subscript(value=inner) | ast.FormattedValue(value=inner):
                yield from self.within(inner, node, statement)  # Not the index or the format.
            case ast.pattern():
                pass  # A name in a pattern would capture instead of comparing.
            case _:
                for child in ast.iter_child_nodes(node):
                    yield from self.within(child, node, statement)

    def _in_string(self, node: ast.expr, text: str, statement: ast.AST) -> Iterator[Site]:
        for mention in mentions(_FORMAT_FIELD.sub(lambda field: "?" * len(field[0]), text)):
            if mention.value in self._values:
                yield Site(node, mention.value, Role.TEXT, statement, mention=mention)

    def _at_number(self, node: ast.expr, parent: ast.AST, statement: ast.AST) -> Site | None:
        match node:
            case ast.Constant(value=int(number) | float(number)) if not isinstance(number, bool):
                written = Decimal(str(number))
            case ast.UnaryOp(ast.USub(), ast.Constant(value=int(number) | float(number))):
                written = Decimal(str(-number))
            case _:
                return None
        readings = [(written, "float({})" if isinstance(number, float) and number % 1 == 0 else "{}")]
        if _is_range_stop(node, parent):
            readings.append((written - 1, "{} + 1"))
        if isinstance(number, float):
            forms = {written * 100: "{} / 100", written * 100 - 100: "1 + {} / 100"}
            forms.setdefault(100 - written * 100, "1 - {} / 100")
            readings += [(value, form) for value, form in forms.items() if value in self._percentages]
        for value, form in readings:
            if value in self._values:
                return Site(node, value, self._role(node, written, parent), statement, form)
        return None

    def _role(self, node: ast.expr, written: Decimal, parent: ast.AST) -> Role:
        match parent:
            case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
                is_counter = name in self._reassigned and written in (0, 1)
                return Role.INCIDENTAL if is_counter else Role.NAMED
            case ast.BinOp(op=ast.Add() | ast.Sub()) | ast.AugAssign(op=ast.Add() | ast.Sub()) if (
                written == 1
            ):
                return Role.INCIDENTAL
            case ast.BinOp(op=ast.Pow() | ast.Mod(), right=right) if right is node and written == 2:
                return Role.INCIDENTAL
            case ast.Compare(left=left) if written == 0 and (
                _divisor(left) or ast.unparse(left) in self._divisors
            ):
                return Role.INCIDENTAL
            case (
                ast.Compare(left=ast.Call(func=ast.Name("len")))
                | ast.keyword(arg="repeat" | "start" | "axis")
            ):
                return Role.INCIDENTAL
            case ast.Call(func=ast.Name("range" | "enumerate")) if abs(written) <= 4:
                return Role.INCIDENTAL
            case ast.Call(func=ast.Name("round"), args=[_, digits]) if digits is node:
                return Role.INCIDENTAL
        return Role.INLINE


def _divisor(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.BinOp(op=ast.Div() | ast.FloorDiv() | ast.Mod(), right=divisor):
            return divisor
        case ast.AugAssign(op=ast.Div() | ast.FloorDiv() | ast.Mod(), value=divisor):
            return divisor
    return None


def _is_range_stop(node: ast.expr, parent: ast.AST) -> bool:
    match parent:
        case ast.Call(func=ast.Name("range"), args=[stop] | [_, stop, *_]):
            return stop is node
    return False
