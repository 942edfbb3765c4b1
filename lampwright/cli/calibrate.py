"""`lampwright calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from lampwright.cli.options import Json
from lampwright.tasks.errors import InputError
from lampwright.terminal import print_json

_FEWEST_QUESTIONS = 10


def calibrate(
    results: Annotated[list[Path], typer.Argument(help="Results of runs with an answer key.")],
    as_json: Json = False,
) -> None:
    """Fit the confidence to a model, and print the weights as TOML for --config."""
    from lampwright.calibration import graded_replies
    from lampwright.rewards.fitting import auroc, fit, held_out
    from lampwright.runs.results_file import read_results

    replies = [reply for path in results for reply in graded_replies(read_results(path))]
    right, wrong = (
        len({reply.question for reply in replies if reply.correct is label}) for label in (True, False)
    )
    if min(right, wrong) < _FEWEST_QUESTIONS:
        raise InputError(
            f"These results have {right} questions with a right reply, and {wrong} with a wrong one. "
            f"Calibration needs {_FEWEST_QUESTIONS} of each: run more problems that have a key, with "
            "--set accept=1 so that the verifiers judge every reply."
        )
    weights, (area, low, high) = fit(replies), auroc(held_out(replies), replies)
    questions = len({reply.question for reply in replies})
    if as_json:
        print_json({"calibration": weights, "questions": questions, "auroc": area, "interval": [low, high]})
        return
    print(f"# Fitted on {questions} questions. Held-out AUROC {area:.2f} ({low:.2f} to {high:.2f}).")
    print("[calibration]", *(f"{name} = {weight}" for name, weight in weights.items()), sep="\n")
