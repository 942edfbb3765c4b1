"""The settings that describe a user's task. They need no model, so `grade` takes them too."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_serializer, model_validator

from lampwright.tasks.checkers import CHECKER_SECONDS, UserChecker, load_checker
from lampwright.tasks.errors import InputError
from lampwright.tasks.given import make_item, make_spec, text_or_file
from lampwright.tasks.options import AnswerIs, DecimalMark, SourceOptions
from lampwright.tasks.preamble import Preambles
from lampwright.tasks.problem import Item, TaskSpec, Turn
from lampwright.tasks.templates import apply_template

Part = TypeVar("Part", bound=BaseModel)

FROM_FILES = ("instructions", "template", "labels", "json_schema")
"""The settings that may be given as `@FILE`."""


class Section(BaseModel):
    """A group of settings. They cannot change, and an unknown name is refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        """A value of None counts as not given."""
        try:
            return cls(**{name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            name = ".".join(map(str, fault["loc"]))
            if fault["type"] == "extra_forbidden":
                raise InputError(f"There is no setting named {name}.") from None
            reason = fault["msg"].removeprefix("Value error, ")
            given = "that" if name.endswith("api_key") else repr(fault["input"])
            raise InputError(f"The setting {name} cannot be {given}: {reason}.") from None

    def part(self, component: type[Part]) -> Part:
        return component(**self.model_dump(include=set(component.model_fields)))


class ReadingSettings(Section):
    """How a row becomes a problem. All that they decide shows in its question, its kind and its key."""

    task: str | None = None
    """The kind of problem. Detected unless given."""
    template: str | None = None
    """Builds each problem from its row's columns."""
    question_column: str | None = Field(None, coerce_numbers_to_str=True)
    answer_column: str | None = Field(None, coerce_numbers_to_str=True)
    sheet: str | None = Field(None, coerce_numbers_to_str=True)
    """Where a file has its problems."""
    decimal: DecimalMark | None = None
    answer_is: AnswerIs | None = None
    """For a file that can be read in two ways."""


class TaskSettings(ReadingSettings):
    instructions: str = ""
    """The model's system message."""
    labels: tuple[str, ...] = ()
    """The closed set of answers."""
    multi_label: bool = False
    ordered: bool = False
    """An answer may have several labels, and their order counts."""
    tolerance: float | None = None
    decimals: int | None = None
    """How near a number must be."""
    json_schema: str | None = None
    """What a JSON answer must fit."""
    check: str | Callable[..., object] | None = None
    check_timeout: float = Field(CHECKER_SECONDS, gt=0)
    """Your checker, and the seconds that one call may take."""
    allow_unconfined: bool = False
    """Run programs even where they cannot be confined."""
    seed: int = 0
    """Decides generated puzzles and all sampling."""

    @classmethod
    def of(cls, values: dict[str, Any]) -> Self:
        """From values as users write them. Only this reads files, so stored text is never taken for one."""
        values = dict(values)
        if isinstance(labels := values.get("labels"), str):
            values["labels"] = make_spec(labels=labels).labels
        elif isinstance(labels, list | tuple):
            values["labels"] = [str(label) if type(label) is int else label for label in labels]
        for name in FROM_FILES:
            if isinstance(value := values.get(name), str):
                values[name] = text_or_file(value).strip()
        if isinstance(schema := values.get("json_schema"), dict):
            values["json_schema"] = json.dumps(schema, ensure_ascii=False, default=str)
        return cls.checked(values)

    @model_validator(mode="after")
    def _refuse_a_bad_task(self) -> Self:
        SourceOptions(task=self.task, template=self.template, spec=self.spec)
        return self

    @field_serializer("check", when_used="json")
    def _name_the_checker(self, check: object) -> object:
        return getattr(check, "__qualname__", type(check).__qualname__) if callable(check) else check

    @property
    def spec(self) -> TaskSpec:
        return TaskSpec(**self.model_dump(include=set(TaskSpec.__dataclass_fields__)))

    @cached_property
    def checker(self) -> UserChecker | None:
        return load_checker(self.check, seconds=self.check_timeout) if self.check else None

    def source_options(
        self,
        limit: int | None = None,
        task: str | None = None,
        question_column: str | None = None,
        answer_column: str | None = None,
    ) -> SourceOptions:
        own = {"task": task, "question_column": question_column, "answer_column": answer_column}
        reading: dict[str, Any] = self.part(ReadingSettings).model_dump() | {
            k: v for k, v in own.items() if v is not None
        }
        reads_row = self.checker is not None and self.checker.reads_row
        return SourceOptions(
            **reading, limit=limit, seed=self.seed, spec=self.spec, checker_reads_row=reads_row
        )

    def item(
        self,
        position: int,
        question: str,
        target: str | None = None,
        task: str | None = None,
        instructions: str | None = None,
        history: tuple[Turn, ...] = (),
    ) -> Item:
        """A problem that comes without a row. Its own kind and instructions overrule the settings'."""
        spec = replace(self.spec, instructions=instructions) if instructions else self.spec
        if isinstance(question, str) and not history:
            question = apply_template(self.template, question)
        item = make_item(position, question, target, self.task if task is None else task, spec)
        return replace(item, problem=replace(item.problem, history=history))

    def items(self, questions: Iterable[str], task: str | None = None) -> Iterator[Item]:
        """A list is read ahead to find its preamble. Any other iterable may have no end, and is not."""
        preambles = Preambles()
        for question in questions if isinstance(questions, Sequence) else ():
            preambles.observe(apply_template(self.template, str(question).strip()))
        for position, question in enumerate(questions):
            yield Item(preambles.marked(self.item(position, question, None, task).problem))
