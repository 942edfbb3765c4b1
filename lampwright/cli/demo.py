"""`lampwright demo`."""

from typing import Annotated

import typer


def demo(
    model: Annotated[
        str | None, typer.Option("--model", help="The model that learns. Default: by machine.")
    ] = None,
    base_url: Annotated[str | None, typer.Option("--base-url", help="That model's server.")] = None,
) -> None:
    """Watch LAMP repair an answer, and then the cheatsheet pay. Your own memory is not touched."""
    from lampwright.demo import show_lamp, show_learning

    show_lamp()
    show_learning({"model": model, "base_url": base_url})
