"""The nodes of the graph. Each is given the state and the context, and returns an update to the state."""

from collections.abc import Callable
from functools import wraps

from lampwright.agent.context import Context
from lampwright.agent.state import Attempt, State, active, updated
from lampwright.tasks.errors import ProblemError

Node = Callable[[State, Context], State]
Step = Callable[[Attempt, Context], Attempt]


def isolated(step: Step, attempt: Attempt, context: Context) -> Attempt:
    """What goes wrong with one problem alone ends that problem, and not the wave."""
    try:
        return step(attempt, context)
    except ProblemError as error:
        return attempt.failing(str(error))


def for_each(step: Step) -> Node:
    """Makes a node of a step that every active attempt takes by itself."""

    @wraps(step)
    def node(state: State, context: Context) -> State:
        return updated(isolated(step, attempt, context) for attempt in active(state))

    return node
