"""Solving by analogy: an example's program, with another problem's numbers or texts in place of its own."""

import ast
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import product

from lampwright.memory.records import Draft, Entry
from lampwright.memory.reuse.templates.quotations import requoted
from lampwright.memory.reuse.templates.values import literal, mentions
from lampwright.tasks.fences import split_at_program

_POWERS = {"%": -2, "percent": -2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SCALE = re.compile(rf" ?({'|'.join(_POWERS)})")
_WORD = re.compile(r"[^\W\d]{3,}")
_MOST_AMOUNTS = 24
_MOST_METHODS = 5
# A short word, such as "yes" or "False", is as easy to hit on as one digit.
_LETTERS_TO_A_DIGIT = 5


@dataclass(frozen=True, eq=False)
class Amount:
    value: Decimal
    """What it comes to: 5% is 0.05."""
    power: int
    """The power of ten that the word after it stands for."""
    words: frozenset[str]
    """Those next to it, which say what it is an amount of."""


Pairs = Iterable[tuple[Amount, Amount]]


def amounts_in(text: str) -> list[Amount]:
    found, amounts = mentions(text), []
    for index, mention in enumerate(found):
        scale = _SCALE.match(text, mention.end)
        power = _POWERS[scale[1]] if scale else 0
        before = text[found[index - 1].end if index else 0 : mention.start]
        after = re.split(r"[,.;\n\d]| and ", text[mention.end : mention.end + 40])[0]
        words = [*_WORD.findall(before.lower())[-4:], *_WORD.findall(after.lower())[:3]]
        amounts.append(Amount(mention.value.scaleb(power), power, frozenset(words)))
    return amounts


def substitutions(pairs: Pairs) -> dict[Decimal, Decimal]:
    """For each old amount, the new one. A reply may write 5% as 5, or as 0.05."""
    swaps: dict[Decimal, Decimal] = {}
    for old, new in pairs:
        swaps = {old.value: new.value, old.value.scaleb(-old.power): new.value.scaleb(-old.power)} | swaps
    return swaps


def program_of(example: Draft) -> str | None:
    """The example's program, if its reply is one that prints the answer."""
    return split_at_program(example.reply)[0] if is_program(example) else None


def is_program(entry: Draft) -> bool:
    return entry.data.get("form") == "program"


def method_of(program: str | None) -> str | None:
    """What is left of a program without its numbers and its own names. None if it is no program."""
    if (tree := _parsed(program)) is None:
        return None
    own = (n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    names = {name: f"_{index}" for index, name in enumerate(dict.fromkeys(own))}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    for number in _numbers_in(tree):
        number.value = 0
    return ast.dump(tree)


def analogues(examples: Sequence[Entry], question: str) -> Iterator[tuple[Entry, str]]:
    """Guesses at the question's program, likeliest first. Only a checker can tell whether one is right."""
    new, methods, guesses = amounts_in(question), set[str | None](), set[str]()
    for example in examples:
        program = program_of(example)
        for guess in _guesses(program, example.cue, question, new) if program else ():
            if guess and guess not in guesses:
                guesses.add(guess)
                methods.add(method_of(program))
                yield example, guess
        if len(methods) == _MOST_METHODS:
            return


def _guesses(program: str, cue: str, question: str, new: Sequence[Amount]) -> Iterator[str | None]:
    if tree := _parsed(program):
        yield requoted(tree, cue, question)
    old = amounts_in(cue)
    if 0 < len(old) == len(new) <= _MOST_AMOUNTS:
        for pairs in (_by_wording(old, new), zip(old, new, strict=True)):
            yield _adapted(program, substitutions(pairs))


def could_be_luck(answer: str, guesses: int) -> bool:
    """Whether one of so many wrong programs might well print an answer with so few digits or letters."""
    digits = sum(len(mention.value.normalize().as_tuple().digits) for mention in mentions(answer))
    return math.log10(guesses) > (digits or math.ceil(len(answer) / _LETTERS_TO_A_DIGIT)) - 1


def _by_wording(old: Sequence[Amount], new: Sequence[Amount]) -> Pairs:
    """Pairs amounts that have the same unit and the same words around them, best matches first."""

    def affinity(places: tuple[int, ...]) -> tuple[bool, float, int]:
        one, other = old[places[0]], new[places[1]]
        shared = len(one.words & other.words) / max(1, len(one.words | other.words))
        return (one.power < 0) == (other.power < 0), shared, -abs(places[0] - places[1])

    paired: dict[int, int] = {}
    for here, there in sorted(product(range(len(old)), repeat=2), key=affinity, reverse=True):
        if here not in paired and there not in paired.values():
            paired[here] = there
    return [(old[here], new[there]) for here, there in sorted(paired.items())]


def _adapted(program: str, swaps: dict[Decimal, Decimal]) -> str | None:
    """None if the program has none of the old amounts, so that it would print the old answer."""
    if (tree := _parsed(program)) is None:
        return None
    given = [number for number in _numbers_in(tree) if Decimal(repr(number.value)) in swaps]
    for number in given:
        number.value = ast.literal_eval(literal(abs(swaps[Decimal(repr(number.value))])))
    return ast.unparse(tree) if given else None


def _numbers_in(tree: ast.AST) -> list[ast.Constant]:
    """A number of decimal places is no amount, whatever it equals."""
    places = set[ast.AST]()
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("round"), [_, digits]):
                places.add(digits)
    constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in places)
    return [node for node in constants if type(node.value) in (int, float)]


def _parsed(program: str | None) -> ast.Module | None:
    """None also for a program that Python can run but not write out again, such as a very long sum."""
    if not program:
        return None
    try:
        ast.unparse(tree := ast.parse(program))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return tree
