"""What an imported record may claim. A file is someone else's word."""

from dataclasses import replace

from lampwright.memory.exchange.fields import MAX_COUNT
from lampwright.memory.exchange.placeholders import is_placeholder
from lampwright.memory.exchange.source import BadFile, Found, Skipped
from lampwright.memory.records import CONFIRMED_ON, Entry, Episode, Evidence, Kind
from lampwright.memory.store.limits import check_draft, check_episode
from lampwright.tasks.errors import InputError
from lampwright.tasks.kinds import KINDS


def vetted(found: Found) -> Entry | Episode | Skipped:
    try:
        match found.item:
            case Entry() as entry:
                return _vetted_entry(entry)
            case Episode() as episode:
                check_episode(episode)
                _check_task(episode.task)
                return replace(episode, evidence=_not_from_this_user(episode.evidence))
            case skipped:
                return skipped
    except InputError as error:
        raise BadFile(f"{found.place}: {error}") from error


def _vetted_entry(entry: Entry) -> Entry | Skipped:
    check_draft(entry)
    if not (0 <= entry.helped <= MAX_COUNT and 0 <= entry.harmed <= MAX_COUNT):
        raise InputError(f"Counts go from 0 to {MAX_COUNT:,}.")
    if entry.kind is Kind.SKILL:
        return replace(entry, data={key: value for key, value in entry.data.items() if key != CONFIRMED_ON})
    if entry.kind is Kind.EXAMPLE:
        if not entry.cue.strip():
            raise InputError("An example needs its question as its cue.")
        _check_task(entry.data.get("task", "math"))
        return replace(entry, evidence=_not_from_this_user(entry.evidence))
    return Skipped.PLACEHOLDER if is_placeholder(entry.text) else entry


def _check_task(task: object) -> None:
    if task not in list(KINDS):
        raise InputError(f'The task "{str(task)[:40]}" is not one of {", ".join(KINDS)}.')


def _not_from_this_user(evidence: Evidence) -> Evidence:
    return Evidence.NONE if evidence is Evidence.USER else evidence
