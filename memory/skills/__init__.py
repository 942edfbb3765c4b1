"""Skills: programs that solved one problem, generalised to every problem of the same shape."""

from lampwright.memory.skills.outputs import answers_in
from lampwright.memory.skills.skill import bind_skill, learn_skill
from lampwright.memory.skills.values import shape

__all__ = ["answers_in", "bind_skill", "learn_skill", "shape"]
