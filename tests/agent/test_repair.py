"""Repairing a miss with the key, and replies that are a short program."""

import pytest
from support.agents import Driver, Script, served
from support.fake_server import FakeServer

from lampwright.agent.learning.derivations import derives_answer, rescaled
from lampwright.memory.records import Evidence, Kind
from lampwright.rewards.candidates import Candidate, CodeUse
from lampwright.tasks.problem import Problem

MARGIN = "Sales are 800 and profit is 120. What is the margin?"
OTHER = "Sales are 500 and profit is 40. What is the margin then?"
LEARNING = {"learn_from_key": True, "solver": "direct", "reward": "rules", "curate": False}
TOLD = "the right answer is"


def program(code):
    return f"```python\n{code}\n```"


WRONG, RIGHT = program("print(800 - 120)"), program("print(120 / 800)")


def examples(driver):
    return [entry for entry in driver.entries if entry.kind is Kind.EXAMPLE]


def remedy(result):
    [event] = [event for event in result.trace if event["event"] == "repaired"]
    return event["remedy"]


def test_a_short_programs_output_is_the_answer_and_later_problems_follow_its_form():
    script = Script(f"Here it is.\n{RIGHT}\nIt prints 0.2.")
    with served(script, prompt="program", **LEARNING) as driver:
        result = driver.solve(MARGIN, "0.15")
        assert (result.answer, result.correct, result.model_calls) == ("0.15", True, 1)
    script = Script(program("print(40 / 500)"))
    with served(script, solver="direct", reward="rules", freeze_memory=True) as later:
        result = later.solve(OTHER, "0.08")
        assert (result.correct, result.model_calls) == (True, 1)
        assert f"{MARGIN}\n{RIGHT}\n{OTHER}" in script.prompts["solve"][0]
        assert "short Python program" in script.prompts["solve"][0]
        later.solve("Which river flows through Vienna?")
        assert "step by step" in script.prompts["solve"][1]


def test_a_program_that_fails_is_not_right_for_containing_the_key():
    with served(Script(program("print(oops, 0.15)")), prompt="program", code_turns=1, **LEARNING) as driver:
        driver.solve(MARGIN, "0.15")
        assert examples(driver) == []


@pytest.mark.parametrize(
    ("reply", "key", "found_by", "stored"),
    [
        (RIGHT, "15", "scale", "print(120 / 800 * 100)"),
        ([WRONG, WRONG, RIGHT], "0.15", "search", "print(120 / 800)"),
        (lambda prompt: RIGHT if TOLD in prompt else WRONG, "0.15", "correction", "print(120 / 800)"),
        (
            lambda p: r"120 / 800 = 0.15 \boxed{0.15}" if "step by" in p else WRONG,
            "0.15",
            "steps",
            "120 / 800 =",
        ),
    ],
)
def test_a_miss_stays_a_miss_and_its_repair_is_stored(reply, key, found_by, stored):
    script = Script(reply)
    with served(script, prompt="program", **LEARNING) as driver:
        result = driver.solve(MARGIN, key)
        assert (result.correct, result.used_key, remedy(result)) == (False, True, found_by)
        assert result.model_calls == len(script.prompts["solve"])
        [example] = examples(driver)
        assert stored in example.reply
        assert example.evidence is Evidence.KEY


@pytest.mark.parametrize(
    "told",
    [
        program("print(0.15)"),
        program("x = 120\nprint(15 / 100)"),
        r"\boxed{0.15}",
        r"0.1 + 0.05 = 0.15 \boxed{0.15}",
    ],
)
def test_a_reply_that_only_repeats_the_key_is_not_stored(told):
    with served(Script(lambda p: told if TOLD in p else WRONG), prompt="program", **LEARNING) as driver:
        assert remedy(driver.solve(MARGIN, "0.15")) is None
        assert driver.entries == []


def test_a_stronger_curator_mends_what_the_model_cannot():
    with FakeServer(lambda body: RIGHT, model="strong") as strong:
        teacher = {"curator_model": strong.model, "curator_base_url": strong.url}
        with served(Script(WRONG), prompt="program", **teacher, **LEARNING) as driver:
            assert remedy(driver.solve(MARGIN, "0.15")) == "curator"
            assert "120 / 800" in examples(driver)[0].reply
        assert "0.15" not in str(strong.requests)


def test_a_corrected_key_withdraws_the_old_answer():
    with served(Script([WRONG, RIGHT]), prompt="program", **LEARNING) as driver:
        assert driver.solve(MARGIN, "680").correct
        assert not driver.solve(MARGIN, "0.15").correct
        assert [RIGHT in example.reply for example in examples(driver)] == [True]


@pytest.mark.parametrize(("settings", "is_searched"), [({}, False), ({"repair": True}, True)])
def test_a_miss_beside_a_verified_example_costs_more_calls_only_on_request(settings, is_searched):
    with served(Script(WRONG), prompt="program", **LEARNING | settings) as driver:
        assert driver.solve(MARGIN, "680").correct
        result = driver.solve(OTHER, "0.123")
        assert (result.recalled != [], result.model_calls > 1) == (True, is_searched)


@pytest.mark.parametrize("settings", [{"learn_from_key": False}, {"memory_mode": "cumulative"}])
def test_nothing_is_repaired_unasked_or_in_a_mode_of_the_paper(settings):
    script = Script(r"\boxed{680}")
    with served(script, **LEARNING | settings) as driver:
        driver.solve(MARGIN, "0.15")
    assert len(script.prompts["solve"]) == 1


def test_the_users_answer_goes_through_the_same_repair():
    working = r"120 / 800 = 0.15, so \boxed{0.15}"
    script = Script(lambda prompt: working if TOLD in prompt else r"\boxed{680}")
    with served(script, solver="direct", reward="rules") as driver:
        driver.solve(MARGIN)
        [learned], _ = driver.teach(right=False, answer="0.15")
        assert (learned.reply, learned.evidence) == (working, Evidence.USER)
        assert driver.solve(OTHER).recalled == [learned.id]


def test_lamp_repairs_a_diffusion_models_misses():
    from lampwright.tasks import countdown

    driver = Driver(model="countdown-tiny", solver="direct", learn_from_key=True)
    results = [driver.solve(puzzle.question) for puzzle in countdown.draw("test", 0)[:20]]
    mended = [result for result in results if not result.correct and result.learned]
    assert mended
    assert {remedy(result) for result in mended} == {"search"}
    assert driver.solve(mended[0].question).correct


@pytest.mark.parametrize(
    ("code", "answer", "key", "mended"),
    [
        ("x = 1\nprint(round(x / 8, 2))", "0.12", "12.5", "x = 1\nprint(round(x / 8 * 100, 2))"),
        ("print(f'{a + b:.2f}')", "2.50", "2,500,000", "print(f'{(a + b) * 1000000:.2f}')"),
        ("print('Rate:', r)", "5", "0.05", "print('Rate:', r / 100)"),
        ("print(x)", "5", "50", None),
        ("print(x)", "-5", "500", None),
        ("print(x)", "0", "500", None),
        ("main()", "5", "500", None),
    ],
)
def test_only_a_usual_unit_is_mended_and_before_any_rounding(code, answer, key, mended):
    assert rescaled(code, answer, key) == mended


@pytest.mark.parametrize(
    ("code", "answer", "derives"),
    [
        ("print(2000 * 0.05)", "100", True),
        ("print(2000 * (1 + 0.05) ** 3)", "2315.25", True),
        ("p = 2000\nprint(2315.25)", "2315.25", False),
        ("p = 2000\nprint(-2315.25)", "-2315.25", False),
        ("print(2300 + 15.25)", "2315.25", False),
    ],
)
def test_a_program_that_was_shown_its_answer_has_to_compute_it(code, answer, derives):
    problem = Problem("1", "2,000 grows at 5% for 3 years. What does it come to?", "math")
    candidate = Candidate(0, "", answer=answer, code=CodeUse(program=code, is_answer=True))
    assert derives_answer(problem, candidate) is derives
