"""`lampwright feedback`."""

from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Annotated

import typer

from lampwright.cli.options import Json
from lampwright.cli.solver_options import with_settings
from lampwright.config import Values
from lampwright.tasks.errors import InputError
from lampwright.terminal import notice, out, plain, print_json

if TYPE_CHECKING:
    from lampwright.agent.context import Context
    from lampwright.memory.answers import Answer

_NO_SERVER = (
    "Only the answer is stored. Give --model and --base-url, and working that reaches it is looked for."
)


@with_settings
def feedback(
    uid: Annotated[str, typer.Argument(metavar="UID", help="The result's uid.")],
    right: Annotated[bool | None, typer.Option("--right/--wrong", help="Your verdict on its answer.")] = None,
    answer: Annotated[str | None, typer.Option("--answer", help="The true answer.")] = None,
    comment: Annotated[
        str | None, typer.Option("--comment", help="A note for problems like this one.")
    ] = None,
    as_json: Json = False,
    *,
    values: Values,
) -> None:
    """Teach the memory from your verdict on an earlier result."""
    from lampwright.agent.settings import Settings
    from lampwright.agent.teaching import Teacher
    from lampwright.memory.store import Memory, SentenceEmbedder
    from lampwright.views.memory import feedback_view

    settings = Settings.of(values)
    if not settings.memory.expanduser().exists():
        raise InputError(f"There is no memory at {settings.memory}. Name the result's own with --memory.")

    def context_for(answered: "Answer") -> "Context | None":
        """The model that gave the answer, unless another is named. A server is never contacted unasked."""
        from lampwright.agent.agent import Agent

        if not (settings.model or settings.host) and (answered.is_served or not answered.model):
            notice(_NO_SERVER)
            return None
        own = settings if settings.host else settings.with_defaults({"model": answered.model})
        return stack.enter_context(closing(Agent(own, notice))).context({})

    with ExitStack() as stack:
        embedder = SentenceEmbedder.shared(settings.embedder, settings.device)
        memory = stack.enter_context(Memory.open(settings.memory, embedder=embedder, notify=notice))
        done = Teacher(memory, settings, context_for).feedback(
            uid.removeprefix("chatcmpl-"), right, answer, comment
        )
        undo = f" `lampwright memory undo {done.change}` takes it back." if done.change else ""
        if as_json:
            print_json(vars(done))
        else:
            out.print(plain(feedback_view(done, memory) + undo), soft_wrap=True)
