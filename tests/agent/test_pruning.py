"""Lessons on probation, credit that is more than co-occurrence, and pruning."""

import pytest
from support.agents import Script, served

from lampwright.agent.backbones.card import ModelCard
from lampwright.agent.defaults import complete
from lampwright.agent.settings import Settings
from lampwright.memory.pruning import failed_trials, is_platitude, on_probation
from lampwright.memory.records import Draft, Evidence, Kind
from lampwright.memory.store import Memory

LESSON = "Give a distance in metres, even if the question speaks of kilometres."
WALK, RIDE, SWIM = (
    f"Mia {verb} 2 km and then 3 km. How far is that?" for verb in ("walks", "rides", "swims")
)
RIGHT, WRONG = r"\boxed{5000}", r"\boxed{5}"
TAUGHT = {"learn_from_key": True, "repair": False, "solver": "direct"}


def lessons(driver):
    return [entry for entry in driver.entries if entry.kind.is_lesson]


def heeding(prompt):
    return RIGHT if LESSON in prompt else WRONG


def add(memory, *drafts):
    with memory.change("test", embed=False) as change:
        return [change.add(draft) for draft in drafts]


def test_a_lesson_that_mends_its_own_failure_is_recalled():
    with served(Script(heeding, curate=f"PITFALL: {LESSON}"), **TAUGHT) as driver:
        first = driver.solve(WALK, "5000")
        assert (first.correct, first.model_calls) == (False, 3)
        assert [(failed_trials(entry), entry.helped) for entry in lessons(driver)] == [(None, 1)]
        assert {"event": "replayed", "text": LESSON, "added": True, "correct": True} in first.trace
        second = driver.solve(RIDE, "5000")
        assert (second.correct, second.model_calls) == (True, 1)


def test_a_lesson_waits_unseen_until_it_mends_a_neighbour():
    script = Script(lambda p: heeding(p) if "swims" in p else WRONG, curate=f"PITFALL: {LESSON}")
    with served(script, **TAUGHT) as driver:
        for trials, question in enumerate((WALK, RIDE), 1):
            assert driver.solve(question, "5000").recalled == []
            assert [failed_trials(entry) for entry in lessons(driver)] == [trials]
        assert not driver.solve(SWIM, "5000").correct
        assert driver.solve(SWIM.replace("Mia", "Tom"), "5000").correct
        assert len(script.prompts["curate"]) == 1


def test_a_lesson_that_states_the_answer_proves_nothing_on_its_own_problem(tmp_path):
    (tmp_path / "check.py").write_text("def check(question, answer):\n    return answer == '5000'\n")
    script = Script([WRONG, RIGHT], curate="STRATEGY: Two and three kilometres come to 5000 metres.")
    with served(script, check=f"{tmp_path}/check.py:check") as driver:
        assert driver.solve(WALK).correct
        assert [failed_trials(entry) for entry in lessons(driver)] == [0]


@pytest.mark.parametrize(
    ("width", "settings", "curates"),
    [
        (2048, {}, False),
        (2048, {"curate": True}, True),
        (2048, {"curator_model": "someone/large"}, True),
        (2048, {"memory_mode": "cumulative"}, True),
        (4096, {}, True),
        (4096, {"replay": False}, False),
    ],
)
def test_a_small_model_writes_lessons_for_probation_only_on_request(width, settings, curates):
    card = ModelCard(name="someone/model", kind="causal", config={"hidden_size": width})
    assert complete(Settings.of(settings), card).curate is curates


def test_a_key_that_was_not_lent_judges_no_replay():
    with served(script := Script(heeding, curate=f"PITFALL: {LESSON}"), solver="direct") as driver:
        assert driver.solve(WALK, "5000").model_calls == 1
        assert (script.prompts["curate"], driver.entries) == ([], [])


PLATITUDES = [
    "Break down complex problems into manageable parts and solve each part step by step.",
    "Always double-check your calculations to avoid errors.",
    "Read the problem carefully and identify the key information.",
    "The existing strategy could be reworded to be more general.",
    "Entry 1 already covers subtraction of apples well.",
]


@pytest.mark.parametrize("text", PLATITUDES)
def test_a_platitude_reaches_no_prompt_whether_it_is_new_or_old(text):
    script = Script(lambda p: RIGHT if text in p else WRONG, curate=f"PITFALL: {text}")
    with served(script, **TAUGHT) as driver:
        driver.solve(WALK, "5000")
        assert driver.entries == []
        add(driver.agent.memory, Draft(kind=Kind.STRATEGY, text=text, cue=WALK))
        assert driver.solve(RIDE, "5000").recalled == []


@pytest.mark.parametrize(
    "text",
    [
        LESSON,
        "Subtract what is taken away from the starting amount.",
        "Check the units.",
        "For each journal entry, debits must equal credits.",
        "Use the formula n(n+1)/2.",
        "Erst die Klammern ausrechnen, dann multiplizieren.",
    ],
)
def test_a_lesson_with_something_to_say_is_no_platitude(text):
    assert not is_platitude(Draft(kind=Kind.STRATEGY, text=text))


@pytest.mark.parametrize(
    ("reply", "counts"),
    [
        (heeding, (1, 0)),
        (RIGHT, (0, 0)),
        (WRONG, (0, 0)),
        (lambda p: WRONG if LESSON in p else RIGHT, (0, 1)),
    ],
)
@pytest.mark.parametrize("curate", [True, False])
def test_a_lesson_gets_credit_or_blame_only_if_it_made_the_difference(reply, counts, curate):
    with served(Script(reply), curate=curate, **TAUGHT) as driver:
        [entry] = add(driver.agent.memory, Draft(kind=Kind.STRATEGY, text=LESSON, cue=WALK))
        assert driver.solve(RIDE, "5000").recalled == [entry.id]
        assert [(entry.helped, entry.harmed) for entry in lessons(driver)] == [counts]


def test_pruning_retires_what_does_not_help_and_can_be_undone(cli, tmp_path):
    def strategy(text, **details):
        return Draft(kind=Kind.STRATEGY, text=text, **details)

    with Memory.open(tmp_path / "m.db") as memory:
        doomed = add(memory, strategy(PLATITUDES[0]), on_probation(strategy(LESSON), 2), strategy("Guess 7."))
        kept = add(
            memory,
            on_probation(strategy("Count the fence posts at both ends.")),
            strategy(PLATITUDES[1], evidence=Evidence.USER),
            Draft(kind=Kind.NOTE, text=PLATITUDES[2]),
        )
        with memory.change("test") as change:
            for entry in (doomed[2], kept[2]):
                change.credit(entry.id, helped=False)

    def ids(*command):
        return [record["id"] for record in cli("memory", *command, "--json", "--memory", "m.db").records]

    assert ids("prune", "--dry-run") == [entry.id for entry in doomed]
    pruned = cli("memory", "prune", "--memory", "m.db")
    assert "Strategy 2, since it has mended nothing, in 2 trials" in pruned.stdout
    assert ids("list") == [entry.id for entry in kept]
    assert cli("memory", "undo", "--memory", "m.db").code == 0
    assert len(ids("list")) == 6
