"""The limits on what a memory may store."""

import json

from lampwright.memory.records import (
    MAX_CUE_CHARACTERS,
    MAX_DATA_CHARACTERS,
    MAX_ENTRY_CHARACTERS,
    Draft,
    Episode,
)
from lampwright.tasks.errors import InputError


def check_draft(draft: Draft) -> None:
    if not draft.text.strip():
        raise InputError("An entry needs some text.")
    try:
        data = json.dumps(dict(draft.data), allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"An entry's data must be JSON: {error}.") from error
    _check_length("An entry", draft.text, MAX_ENTRY_CHARACTERS)
    _check_length("An entry's cue", draft.cue, MAX_CUE_CHARACTERS)
    _check_length("An entry's data", data, MAX_DATA_CHARACTERS)


def check_episode(episode: Episode) -> None:
    if not episode.question.strip():
        raise InputError("An episode needs a question.")
    _check_length("A problem", episode.question, MAX_CUE_CHARACTERS)
    _check_length("A reply", episode.reply + (episode.answer or "") + episode.task, MAX_DATA_CHARACTERS)


def _check_length(what: str, text: str, limit: int) -> None:
    if len(text) > limit:
        raise InputError(f"{what} is limited to {limit:,} characters, and this one has {len(text):,}.")
