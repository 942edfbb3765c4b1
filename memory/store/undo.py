"""Reversing changes. An undo is a change too, so undoing it does the work again."""

from collections.abc import Sequence

from sqlalchemy import select, update

from lampwright.memory.records import Entry
from lampwright.memory.store.database import Database
from lampwright.memory.store.duplicates import signatures_of
from lampwright.memory.store.errors import DamagedMemory, UndoConflict
from lampwright.memory.store.history import ChangeSummary, change_row, summarise
from lampwright.memory.store.journal import Journal
from lampwright.memory.store.rows import AnyRow, content_of, draft_of, entry_row, scan, to_entry
from lampwright.memory.store.schema import Action, changes, revisions, signatures
from lampwright.tasks.errors import InputError

_NOT_UNDONE = select(changes).where(changes.c.undone_by.is_(None)).order_by(changes.c.id.desc())


def undo_change(db: Database, change_id: int) -> ChangeSummary:
    change = change_row(db, change_id)
    if change.undone_by is not None:
        raise InputError(f"Change {change_id} has already been undone, by change {change.undone_by}.")
    return _undo(db, [change], f"undo of change {change_id}")


def undo_run(db: Database, run: str) -> ChangeSummary:
    to_undo = db.execute(_NOT_UNDONE.where(changes.c.run == run, ~changes.c.is_undo)).all()
    if not to_undo:
        raise InputError(f"Run {run} has no changes to undo.")
    return _undo(db, to_undo, f"undo of run {run}")


def undo_last(db: Database) -> ChangeSummary:
    """Passes over undos, so that repeating it steps further back."""
    change = db.execute(_NOT_UNDONE.where(~changes.c.is_undo).limit(1)).first()
    if change is None:
        raise InputError("There is nothing to undo.")
    return undo_change(db, change.id)


def _undo(db: Database, newest_first: Sequence[AnyRow], origin: str) -> ChangeSummary:
    journal = Journal(db, origin, newest_first[0].run, is_undo=not newest_first[0].is_undo)
    for change in newest_first:
        its_revisions = select(revisions).where(revisions.c.change_id == change.id)
        for revision in scan(db, its_revisions, revisions.c.id, descending=True):
            _reverse(db, journal, revision)
        db.execute(update(changes).where(changes.c.id == change.id).values(undone_by=journal.change_id))
    return summarise(db, change_row(db, journal.change_id))


def _reverse(db: Database, journal: Journal, revision: AnyRow) -> None:
    if revision.episode_id is not None:
        journal.set_episode_active(revision.episode_id, revision.action == Action.DROP_EPISODE)
        return
    row = entry_row(db, revision.entry_id)
    if row is None:
        raise DamagedMemory(db.path, f"entry {revision.entry_id} is missing")
    entry = to_entry(db, row)
    match revision.action:
        case Action.CREDIT:
            journal.credit(entry.id, -revision.after["helped"], -revision.after["harmed"])
        case Action.REVISE:
            _refuse_if_edited_since(db, revision, entry)
            journal.revise(entry, draft_of(revision.before), is_active=row.active)
        case Action.ADD | Action.RESTORE if row.active:
            _refuse_if_edited_since(db, revision, entry)
            journal.retire(entry)
        case Action.RETIRE if not row.active:
            _refuse_if_added_again(db, revision, entry)
            journal.restore(entry)


def _refuse_if_edited_since(db: Database, revision: AnyRow, entry: Entry) -> None:
    if content_of(entry) == revision.after:
        return
    edits = (
        select(changes.c.id)
        .join_from(revisions, changes)
        .where(revisions.c.entry_id == entry.id, revisions.c.action == Action.REVISE.value)
        .where(changes.c.undone_by.is_(None), changes.c.id != revision.change_id)
        .order_by(changes.c.is_undo, revisions.c.id.desc())
    )
    raise UndoConflict(
        f"Cannot undo change {revision.change_id}: change {db.execute(edits.limit(1)).scalar()} has edited "
        f"entry {entry.id} since. Undo that one first."
    )


def _refuse_if_added_again(db: Database, revision: AnyRow, entry: Entry) -> None:
    duplicates = (
        select(revisions.c.entry_id)
        .join_from(signatures, revisions, signatures.c.entry_id == revisions.c.entry_id)
        .where(signatures.c.signature == signatures_of(entry)[0])
        .where(revisions.c.action == Action.ADD.value, revisions.c.id > revision.id)
    )
    if duplicate := db.execute(duplicates.limit(1)).scalar():
        raise UndoConflict(
            f"Cannot undo change {revision.change_id}: entry {entry.id} has been added again since, as "
            f"entry {duplicate}. Remove that one first."
        )
