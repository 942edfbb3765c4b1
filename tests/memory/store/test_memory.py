import signal
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest
from sqlalchemy import event

from lampwright.memory.records import Draft, Kind
from lampwright.memory.store import NoSuchEntry, default_path
from lampwright.tasks.errors import InputError, LampwrightError

from .helpers import HashedEmbedder, add, episode, example, found, note, texts


def test_the_default_path_moves_with_the_home_variable(home):
    assert default_path() == home / "memory.db"


def test_entries_come_back_as_they_were_stored(memory, open_memory):
    stored = add(memory, "first", example("2 + 2?"), note("a\x00b", data={"deep": [1, {"x": None}]}))
    again = open_memory()
    assert list(again.entries()) == stored
    assert list(again.entries([Kind.EXAMPLE])) == again.with_cue(Kind.EXAMPLE, "2 + 2?") == [stored[1]]
    assert again.with_cue(Kind.SKILL, "2 + 2?") == []
    assert (again.count(), again.get(stored[0].id)) == (3, stored[0])


def test_half_a_surrogate_pair_is_stored(memory):
    [entry] = add(memory, example("what is \ud83d?", "it is \udc00"))
    assert memory.with_cue(Kind.EXAMPLE, "what is \ud83d?") == [entry]
    assert add(memory, example("what is \ud83d?", "it is \udc00")) == [None]
    assert memory.check() == []


def test_add_remove_reopen_add_search(open_memory):
    with open_memory() as memory:
        a, _, _ = add(memory, "A", "B", "C")
        with memory.change("test") as change:
            change.retire(a.id)
    memory = open_memory()
    add(memory, "D")
    assert found(memory, limit=5) == ["B", "C", "D"]


def test_an_entry_is_found_by_its_cue_and_follows_revisions(memory):
    entry, _ = add(memory, example("old question"), "other")
    assert memory.search("old question", 1)[0].item == entry
    with memory.change("test") as change:
        revised = change.revise(entry.id, note("now a note"))
    [match] = memory.search("now a note", 1)
    assert (match.item, match.score) == (revised, pytest.approx(1))
    assert memory.search("old question", 5, [Kind.EXAMPLE]) == []


def test_a_rare_kind_is_found_among_many_nearer_entries(memory):
    add(memory, *(f"note {n}" for n in range(300)), example("rare"))
    assert [match.item.cue for match in memory.search("note 1", 3, [Kind.EXAMPLE])] == ["rare"]
    assert len(texts(memory)) == 301


def test_nothing_is_embedded_without_need(memory, open_memory):
    assert memory.search("x", 3) == memory.search_episodes("x", 3) == []
    with memory.change("test") as change:
        change.add(example("question"))
        change.add_episode(episode("question"))
    assert memory.search("x", 3, [Kind.SKILL]) == memory.search("x", 0) == []
    assert memory.embedder.asked == ["question"]
    again = open_memory()
    again.search("query", 1)
    assert again.embedder.asked == ["query"]


def test_vectors_that_were_put_off_are_made_once_by_a_search(memory, open_memory):
    with memory.change("test", embed=False) as change:
        change.add(note("later"))
    assert memory.embedder.asked == []
    assert found(memory) == ["later"]
    again = open_memory()
    assert (found(again, "query"), again.embedder.asked) == (["later"], ["query"])


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("width", [16, 24])
def test_another_embedder_re_embeds_with_a_notice(memory, open_memory, width, read_only):
    add(memory, "one", "two")
    notices = []
    other = open_memory(embedder=HashedEmbedder("other", width), notify=notices.append, read_only=read_only)
    [match] = other.search("two", 1)
    assert (match.item.text, match.score) == ("two", pytest.approx(1))
    assert notices == ["This memory was embedded with hashed. Re-embedding it with other."]
    assert memory.stats().embedders == (["hashed"] if read_only else ["hashed", "other"])
    assert memory.search("two", 1)[0].score == pytest.approx(1)


def test_an_embedder_that_changes_width_under_one_name(memory, open_memory):
    add(memory, "one", "two")
    assert open_memory(embedder=HashedEmbedder(width=8)).search("two", 1)[0].score == pytest.approx(1)


def test_episodes(memory):
    with memory.change("test") as change:
        stored = [change.add_episode(episode(f"question {n}")) for n in range(200)]
        change.add(example("only an example"))
    assert list(memory.episodes(newest_first=True)) == stored[::-1]
    assert memory.search_episodes("question 7", 1)[0].item == stored[7]
    assert memory.has_met("question 7")
    assert memory.has_met("only an example")
    assert not memory.has_met("question 7 ")


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_rollback_leaves_the_index_right(memory, failure):
    [kept] = add(memory, "kept")

    def fail():
        with memory.transaction():
            with memory.change("test") as change:
                change.retire(kept.id)
                change.add(note("lost"))
            assert found(memory) == ["lost"]
            raise failure

    with pytest.raises(failure):
        fail()
    add(memory, "takes the lost id", "and its revision")
    assert found(memory) == ["and its revision", "kept", "takes the lost id"]
    assert memory.search("takes the lost id", 1)[0].score == pytest.approx(1)


def test_ctrl_c_at_every_statement_leaves_a_usable_memory(memory):
    add(memory, "kept")
    statements_left = 0

    @event.listens_for(memory._db._connection.engine, "do_execute")
    def interrupt(*_):
        nonlocal statements_left
        statements_left -= 1
        if statements_left == 0:
            signal.default_int_handler(signal.SIGINT, None)

    for attempt in range(1, 100):
        statements_left = attempt
        try:
            with memory.transaction():
                add(memory, "new")
                found(memory)
            break
        except KeyboardInterrupt:
            assert found(memory) == texts(memory) == ["kept"]
    statements_left = 0
    assert attempt > 10
    assert (found(memory), memory.check()) == (["kept", "new"], [])


def test_an_inner_failure_undoes_only_its_own_part(memory):
    with memory.transaction():
        add(memory, "before")
        with pytest.raises(InputError):
            add(memory, "half a change", " ")
        add(memory, "after")
    assert found(memory) == ["after", "before"]


def test_others_see_a_transaction_only_once_it_commits(memory, open_memory):
    other = open_memory()
    with memory.transaction():
        add(memory, "new")
        assert (memory.count(), other.count()) == (1, 0)
    assert found(other) == ["new"]


def test_an_entry_that_another_connection_retired(memory, open_memory):
    [entry] = add(memory, "gone")
    assert found(memory) == ["gone"]
    with open_memory().change("other") as change:
        change.retire(entry.id)
    with memory.change("test") as change:
        change.credit(entry.id, helped=True)
        with pytest.raises(NoSuchEntry, match="removed"):
            change.revise(entry.id, note("new"))
        with pytest.raises(NoSuchEntry):
            change.retire(entry.id)
    assert found(memory) == []
    assert [change.origin for change in memory.history()] == ["other", "test"]


@pytest.mark.parametrize("entry_id", [0, -1, 7, 10**30])
def test_an_unknown_id(memory, entry_id):
    with pytest.raises(NoSuchEntry, match=f"no entry {entry_id}"):
        memory.get(entry_id)


@pytest.mark.parametrize(
    ("draft", "message"),
    [
        (note(" \n"), "needs some text"),
        (note("x" * 20_001), "20,000"),
        (note("x", cue="x" * 100_001), "100,000"),
        (note("x", data={"reply": "x" * 1_000_000}), "1,000,000"),
        (Draft(kind=Kind.SKILL, text="x", data={"a": Fraction(1, 3)}), "JSON"),
        (Draft(kind=Kind.SKILL, text="x", data={"a": float("nan")}), "JSON"),
    ],
)
def test_limits_are_named(memory, draft, message):
    with pytest.raises(InputError, match=message):
        add(memory, draft)


def test_a_change_cannot_be_used_after_it_ends(memory):
    with memory.change("test") as change:
        pass
    with pytest.raises(LampwrightError, match="has ended"):
        change.add(note("late"))


def test_another_thread_can_use_it(memory):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(add, memory, "from a thread").result()
        assert pool.submit(found, memory).result() == ["from a thread"]


def test_a_result_commits_with_its_lesson_and_only_once(memory):
    memory.start_run("old", "out.jsonl", {})
    memory.start_run("new", "out.jsonl", {"seed": 1})

    def finish(position, lesson):
        with memory.transaction():
            add(memory, lesson, run="new")
            memory.save_result("new", position, {"position": position})

    finish(1, "second")
    finish(0, "first")
    with pytest.raises(LampwrightError, match="already has a result"):
        finish(1, "again")
    assert texts(memory) == ["second", "first"]
    assert list(memory.results("new")) == [{"position": 0}, {"position": 1}]
    assert list(memory.results("new", start=1)) == [{"position": 1}]
    assert (memory.latest_run("out.jsonl"), memory.latest_run("other")) == ("new", None)
    assert memory.run_settings("new") == {"seed": 1}
