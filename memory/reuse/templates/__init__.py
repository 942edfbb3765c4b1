"""Skills: programs that solved one problem, generalised to every problem of the same shape."""

from lampwright.memory.reuse.templates.outputs import answers_in
from lampwright.memory.reuse.templates.skill import bind_skill, learn_skill
from lampwright.memory.reuse.templates.values import shape

__all__ = ["answers_in", "bind_skill", "learn_skill", "shape"]
