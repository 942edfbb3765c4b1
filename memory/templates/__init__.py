"""Templates: a solved problem's program, with another problem's values in place of its own."""

from lampwright.memory.templates.analogy import (
    analogous_reply,
    analogues,
    could_be_luck,
    is_program,
    method_of,
    program_of,
)
from lampwright.memory.templates.outputs import answers_in
from lampwright.memory.templates.ranges import is_within
from lampwright.memory.templates.skill import bind_skill, learn_skill
from lampwright.memory.templates.values import mentions, shape, values_in

__all__ = [
    "analogous_reply",
    "analogues",
    "answers_in",
    "bind_skill",
    "could_be_luck",
    "is_program",
    "is_within",
    "learn_skill",
    "mentions",
    "method_of",
    "program_of",
    "shape",
    "values_in",
]
