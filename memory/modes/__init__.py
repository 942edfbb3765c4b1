"""The memory modes, one to a file. To add your own, subclass `Mode` and put it in `MODES`."""

from lampwright.memory.modes.adaptive import Adaptive
from lampwright.memory.modes.base import Empty, Mode, Off
from lampwright.memory.modes.cumulative import Cumulative
from lampwright.memory.modes.history import History
from lampwright.memory.modes.retrieval import Retrieval
from lampwright.memory.modes.synthesis import Synthesis

__all__ = ["MODES", "Mode"]

MODES: dict[str, Mode] = {
    "adaptive": Adaptive(),
    "off": Off(),
    "empty": Empty(),
    "history": History(),
    "retrieval": Retrieval(),
    "cumulative": Cumulative(),
    "synthesis": Synthesis(),
}
