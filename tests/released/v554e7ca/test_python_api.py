"""Programs that follow the guide and the reference of release 554e7ca keep working. This holds for good.

These tests pass on that release too.
"""

import asyncio
from pathlib import Path

import pytest
from released import scripted as s
from released.seeded import write_problems
from released.v554e7ca.files import COMMENT, NEW_TICKETS, PINNED, ROUTING, TAUGHT_TICKETS

from lampwright import Entry, Feedback, InputError, Learned, Recollection, Result, Solver, events


@pytest.fixture
def solver(server):
    with Solver(server.model, base_url=server.url, memory="mine.db") as solver:
        yield solver


def test_the_guides_program(tmp_path):
    with Solver("countdown-tiny", budget=5, memory=tmp_path / "puzzles.db", lamp={"rate": 0.1}) as solver:
        result = solver.solve("Make 24 from 2 3 9")
        solver.feedback(result, comment="Try a product first.")
        assert result.correct
        assert "Try a product first." in solver.memory.recall("Make 25 from 2 3 9").text


def test_solve(solver, server):
    history = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Good day."}]
    result = solver.solve(
        s.COINS.question, target="73", task="math", instructions="Be brief.", history=history
    )
    assert isinstance(result, Result)
    assert (result.answer, result.correct, result.task, result.error) == ("73", True, "math", None)
    assert all(said in str(server.requests[0]["messages"]) for said in ("Be brief.", "Good day."))


def test_asolve(solver):
    async def both():
        return await asyncio.gather(solver.asolve(s.COINS.question), solver.asolve(s.BOXES[0].question))

    assert [result.answer for result in asyncio.run(both())] == ["73", "322"]


def test_a_checker_may_be_a_callable(server):
    with Solver("fake", base_url=server.url, check=lambda question, answer: "23" in answer) as solver:
        result = solver.solve(s.PRIMES.question)
    assert (result.answer, result.correct, result.evidence) == ("5 + 23", True, "checker")


def test_run(solver):
    rows = [{"asked": known.question, "key": known.key} for known in (s.COINS, s.REFUSED, s.RIVER)]
    options = {"out": "results.jsonl", "question_column": "asked", "answer_column": "key", "limit": 2}
    results = list(solver.run(rows, **options))
    assert [(result.correct, result.status == "error") for result in results] == [(True, False), (None, True)]
    assert [result.position for result in solver.run(rows, **options, retry_errors=True)] == [0, 1]
    assert len(Path("results.jsonl").read_text().splitlines()) == 2
    assert [result.answer for result in solver.run(iter([s.COINS.question]), task="math")] == ["73"]


def test_learn_labels(server):
    rows = [{"question": ticket.question, "answer": ticket.key} for ticket in TAUGHT_TICKETS]
    with Solver("fake", base_url=server.url, **ROUTING) as router:
        first, second = router.learn(rows, limit=4), router.learn(rows)
        assert router.solve(NEW_TICKETS[0].question).answer == NEW_TICKETS[0].key
    assert isinstance(first, Learned)
    assert (first.total, first.stated, first.model_calls, first.completion_tokens) == (4, 4, 0, 0)
    assert (second.total, second.known, second.stated) == (12, 4, 8)


def test_learn_calculations(solver):
    learned = solver.learn(write_problems(Path("train.jsonl"), [s.COINS, s.MARGINS[0]]))
    assert (learned.total, learned.solved, learned.repaired, learned.adapted) == (2, 1, 1, 0)
    assert (list(learned.missed), dict(learned.remedies)) == ([], {"scale": 1})
    assert learned.run
    assert learned.seconds >= 0
    assert solver.solve(s.MARGINS[0].question).evidence == "answer-key"


def test_feedback(solver):
    result = solver.solve(s.TRAIN.question)
    given = solver.feedback(result.uid, answer=45, comment=COMMENT)
    assert isinstance(given, Feedback)
    assert set(given.learned) == {entry.id for entry in solver.memory.list() if entry.evidence == "user"}
    assert not given.repeated
    assert solver.feedback(result, answer=45, comment=COMMENT).repeated
    assert solver.solve(s.TRAIN.question).answer == "45"
    with pytest.raises(InputError):
        solver.feedback("no-such-uid", right=True)


def test_a_later_verdict_replaces_an_earlier_one_and_can_be_undone(solver):
    result = solver.solve(s.RIVER.question)
    solver.feedback(result, right=True)
    [example] = solver.memory.list("example")
    rejected = solver.feedback(result, right=False)
    assert (list(rejected.withdrawn), solver.memory.list("example")) == ([example.id], [])
    solver.memory.undo(rejected.change)
    assert [entry.text for entry in solver.memory.list("example")] == [example.text]


def test_memory(solver, server):
    memory = solver.memory
    pinned, note = memory.add(PINNED, pin=True), memory.add("Convert minutes to hours first.")
    assert isinstance(note, Entry)
    assert [match.item.id for match in memory.search("minutes and hours", limit=1)] == [note.id]
    assert PINNED in memory.recall(s.RIVER.question).text
    memory.remove(pinned)
    assert [entry.text for entry in memory.list()] == [note.text]
    memory.undo()
    memory.export("notes.md", kind="note")
    with Solver("fake", base_url=server.url, memory="other.db") as other:
        other.memory.import_("notes.md", dry_run=True)
        assert other.memory.list() == []
        other.memory.import_("notes.md")
        assert [entry.text for entry in other.memory.list()] == [PINNED, note.text]


def test_a_recollection_records_the_reply_of_your_own_model(solver, server):
    recalled = solver.memory.recall(s.COINS.question)
    assert isinstance(recalled, Recollection)
    assert recalled.text == ""
    assert recalled.record(r"90 - 17 = 73, so \boxed{73}", right=True).learned
    solver.memory.recall(s.RENT.question).record(r"\boxed{668}", answer="11700", comment=COMMENT)
    assert "90 - 17 = 73" in solver.memory.recall(s.COINS.question).text
    assert COMMENT in solver.memory.recall(s.RENT.question).text
    assert server.requests == []
    assert solver.solve(s.RENT.question).answer == "11700"


def test_the_graph_gives_a_result(solver):
    state = solver.graph.invoke({"question": s.COINS.question})
    result = Result.model_validate(state["result"])
    assert (state["answer"], state["reply"], state["uid"]) == ("73", result.reply, result.uid)
    assert solver.feedback(state["uid"], right=True).change is not None


def test_the_graph_streams_events(solver):
    streamed = list(solver.graph.stream({"question": s.BOXES[0].question}, stream_mode="custom"))
    assert all(isinstance(event, events.Event) for event in streamed)
    first = {type(event): event for event in reversed(streamed)}
    assert list(first[events.Recalled].entries) == []
    assert "322" in first[events.Executed].output
    assert (first[events.Proposed].source, first[events.Scored].answer) == ("model", "322")


@pytest.mark.parametrize(
    "name", ["Adapted", "Curated", "Decoding", "Repaired", "Replayed", "Stepped", "Verified"]
)
def test_the_other_events_keep_their_names(name):
    assert issubclass(getattr(events, name), events.Event)
