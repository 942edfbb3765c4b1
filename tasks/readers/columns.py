"""Which columns hold the question, its options and its answer."""

import functools
import itertools
import random
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from lampwright.tasks.answers.marked import marked_answer
from lampwright.tasks.answers.notation import undressed
from lampwright.tasks.options import SourceOptions
from lampwright.tasks.readers.cells import lettered, options_listed, text_in
from lampwright.tasks.readers.rows import Reading, Row, bad_row, column_key

# The first group with a column wins. Two columns of one group have to agree.
_QUESTIONS = (
    "question problem questiontext problemtext problemstatement",
    "input prompt query puzzle questions problems puzzles squestion q",
    "text instruction body messages",
)
_ANSWERS = (
    "target groundtruth gold goldanswer correctanswer expected expectedanswer referenceanswer answerkey",
    "finalanswer",
    "answer",
    "answers targets correctoption correctchoice ans gt reference expectedoutput",
    "answerindex answeridx label correct result output",
    "solution solutions lsolutions",
)
_BODIES = "body context passage instruction"
_OPTIONS = "options choices answerchoices answeroptions"
_IDS = ("id", "uniqueid questionid problemid recordid uid qid", "idx")
_OPTION_COLUMN = re.compile(r"(?:option|choice|opt?|answer)([a-z]|\d\d?)|([a-z])")
_WRONG_ANSWER_COLUMN = re.compile(r"(?:incorrectanswer|wronganswer|distractor)\d")
_WORKED_ANSWER = re.compile(r"#### *([^\n]+)\Z")

Names = tuple[str, ...]


class Entry(NamedTuple):
    """A row's content as it was written. What its answer means may depend on the other rows."""

    row: Row
    id: str
    question: str
    options: dict[str, str]
    answer: str
    task: str


@dataclass(frozen=True)
class _Layout:
    ids: Names
    bodies: Names
    questions: Names
    option_lists: Names
    option_columns: Names
    wrong_answers: Names
    answers: Names
    tasks: Names


def looking_for_questions(options: SourceOptions) -> Reading:
    if name := options.question_column:
        return Reading(frozenset([column_key(name)]), f"no column {name!r}.", options.sheet)
    missing = (
        "no question column. Name it with --question-column, by its number if the table has no header. "
        "A list of one problem a line is read from a .txt file."
    )
    return Reading(frozenset(" ".join(_QUESTIONS).split()), missing, options.sheet)


def read_entry(row: Row, options: SourceOptions) -> Entry | None:
    """None if the row has no question column."""
    layout = _layout(tuple(row.fields), options.question_column, options.answer_column)
    if not layout.questions:
        return None
    question = _agreed(row, layout.questions, "question")
    bodies = [body for name in layout.bodies if (body := text_in(row, name)) and body not in question]
    question = " ".join([*bodies, question]).strip()
    answer = _final(_agreed(row, layout.answers, "answer"))
    if layout.wrong_answers and answer:
        texts = [answer, *filter(None, (text_in(row, name) for name in layout.wrong_answers))]
        # The right answer has a column of its own, so it must not always come first.
        order = random.Random(question).sample(range(len(texts)), len(texts))
        choices = lettered(row, [texts[index] for index in order])
        answer = list(choices)[order.index(0)]
    elif layout.option_lists:
        choices = options_listed(row, layout.option_lists[0])
    else:
        texts = [text_in(row, name) for name in layout.option_columns]
        while texts and not texts[-1]:
            texts.pop()
        choices = lettered(row, texts) if texts else {}
    if not choices and answer.lower() in ("nan", "n/a"):  # as data frames and people write an empty cell
        answer = ""
    return Entry(row, _first(row, layout.ids), question, choices, answer, _first(row, layout.tasks))


def has_column(row: Row, name: str) -> bool:
    return column_key(name) in map(column_key, row.fields)


def columns_named(columns: Iterable[str], *groups: str) -> Names:
    for group in groups:
        if found := tuple(name for name in columns if column_key(name) in group.split()):
            return found
    return ()


@functools.lru_cache(maxsize=64)
def _layout(columns: Names, question: str | None, answer: str | None) -> _Layout:
    if columns_named(columns, "modelcalls") and not answer:
        # One of our results files, where these are the model's answer and its verdict.
        columns = tuple(name for name in columns if column_key(name) not in ("answer", "correct"))
    questions = columns_named(columns, *([column_key(question)] if question else _QUESTIONS))
    others = tuple(name for name in columns if name not in questions)
    answers = columns_named(others, *([column_key(answer)] if answer else _ANSWERS))
    option_columns = _option_columns(name for name in others if name not in answers)
    return _Layout(
        ids=columns_named(others, *_IDS),
        bodies=() if question else columns_named(others, _BODIES),
        questions=questions,
        option_lists=columns_named(others, _OPTIONS),
        option_columns=option_columns,
        wrong_answers=tuple(name for name in others if _WRONG_ANSWER_COLUMN.fullmatch(column_key(name))),
        answers=answers or (columns_named(others, "a") if columns_named(questions, "q") else ()),
        tasks=columns_named(others, "task"),
    )


def _option_columns(columns: Iterable[str]) -> Names:
    """A run such as A, B, C or option_1, option_2. Bare `a` and `b` are more likely a problem's numbers."""
    labels = {m[1] or m[2]: name for name in columns if (m := _OPTION_COLUMN.fullmatch(column_key(name)))}
    for order in ("abcdefghijklmnopqrstuvwxyz", map(str, range(26)), map(str, range(1, 27))):
        run = tuple(labels[label] for label in itertools.takewhile(labels.__contains__, order))
        if len(run) >= (4 if run[:1] == ("a",) else 2):
            return run
    return ()


def _agreed(row: Row, columns: Names, role: str) -> str:
    if len(columns) == 1:
        return text_in(row, columns[0])
    texts = {text for name in columns if (text := text_in(row, name))}
    if role == "question" and len(texts) > 1:  # "Problem" may number what "Question" asks
        texts = {text for text in texts if not text.isdigit()} or texts
    if len(texts) > 1:
        names = " and ".join(repr(name.strip()) for name in columns)
        raise bad_row(row.where, f"The {role} could be under {names}. Choose with --{role}-column.")
    return texts.pop() if texts else ""


def _first(row: Row, columns: Names) -> str:
    plain = columns and isinstance(row.fields[columns[0]], str | int | float)
    return text_in(row, columns[0]) if plain else ""


def _final(answer: str) -> str:
    """The answer at the end of a worked solution."""
    if "####" in answer and (worked := _WORKED_ANSWER.search(answer)):
        return worked[1]
    if ("\\boxed" in answer or "answer is" in answer) and (marked := marked_answer(answer)):
        return undressed(marked.text) if marked.in_prose else marked.text
    return answer
