"""What the engine can do, it does for skills, analogies and drafts alike."""

import pytest

from lampwright.memory.records import Entry, Kind
from lampwright.memory.templates import (
    analogous_reply,
    analogues,
    answers_in,
    bind_skill,
    learn_skill,
    mentions,
)


def skill_for(run, question, program):
    solved = run(program)
    return learn_skill(question, program, run, lambda output: output == solved)


def guesses(old, program, new):
    text = f"{old}\n\n```python\n{program}\n```"
    entry = Entry(id=1, origin="", kind=Kind.EXAMPLE, cue=old, text=text, data={"form": "program"})
    return [guess for _, guess in analogues([entry], new)]


def by_skill(run, old, program, new):
    return bind_skill(skill_for(run, old, program), new)


def by_analogy(run, old, program, new):
    return guesses(old, program, new)[0]


def by_draft(run, old, program, new):
    return analogous_reply(program, old, new)


@pytest.mark.parametrize("use", [by_skill, by_analogy, by_draft])
@pytest.mark.parametrize(
    ("question", "old", "program", "new", "expected"),
    [
        ("${} grows by {}%.", (200, 6), "print(200 * 1.06)", (400, 25), "500.0"),
        ("${} falls by {} per cent.", (200, 6), "print(200 * 0.94)", (400, 25), "300.0"),
        ("Share ${} million among {}.", (3, 40), "print(3000000 // 40)", (7, 20), "350000"),
        ("Share ${} Million among {}.", (3, 40), "print(3 * 1000000 // 40)", (7, 20), "350000"),
        ("Share {} thousand among {}.", (3, 40), "print(3000 // 40)", ("2.01", 10), "201"),
        (
            "{}% for {} years.",
            (5, 5),
            "years = 5\nrate = 0.05\nprint(rate * 100 + years * 1000)",
            (25, 3),
            "3025.0",
        ),
        ("{}% for {} days.", (15, 15), "print(15 * 0.15)", (25, 8), "2.0"),
        ("{}% of it and {}% of 900.", (40, 60), "print(0.4 * 10 + 0.6 * 900)", (50, 25), "230.0"),
        ("From {} to {}.", (14, 20), "low = 14\nprint(20 - low)", (-5, 30), "35"),
        ("Take {} from {}.", (14, 20), "print(eval('20 - 14'))", (15, 45), "30"),
        ("${} grows by {}%.", (200, 6), "print(eval('200 * 1.06'))", (400, 25), "500.0"),
    ],
)
def test_every_use_adapts_every_form(run, use, question, old, program, new, expected):
    output = run(use(run, question.format(*old), program, question.format(*new)))
    assert float(answers_in(output)[0]) == float(expected)


@pytest.mark.parametrize("use", [by_skill, by_analogy])
@pytest.mark.parametrize(
    ("question", "old", "program", "new", "expected"),
    [
        ("Sum to {}.", (100,), "print(sum(range(1, 101)))", (4,), "10"),
        ("Sum to {} thousand.", (3,), "print(sum(range(3001)))", (1,), "500500"),
        ("{}% less twice {}%.", (9, 2), "print(round(0.09 - 0.02 - 0.02, 2))", (35, 5), "0.25"),
        ("Square {}.", (30,), "print(30 ** 2)", (-5,), "25"),
        ("Halve {} million.", (2,), "total = 2000000\nprint(total // 2)", (9,), "4500000"),
        ("{} million times {}.", (1, 30), "print(1 * 1000000 * 30)", (4, 20), "80000000"),
        ("{} million and {} million.", (3, 1), "print(3 * 1000000 + 1 * 1000000)", (5, 2), "7000000"),
        ("{} million and {} million.", (3, 4), "print((3000000 + 4000000) // 1000000)", (5, 1), "6"),
        ("{}% of {}.", (1, 300), "rate = 1\nprint(int(300 * rate * 0.01))", (4, 200), "8"),
    ],
)
def test_a_programs_own_numbers_stay_and_nothing_is_scaled_twice(
    run, use, question, old, program, new, expected
):
    assert run(use(run, question.format(*old), program, question.format(*new))).strip() == expected


@pytest.mark.parametrize(
    "program",
    [
        "halves = 2\ntotal = 2000000\nprint(total / halves / 15)",
        "print(2000000 / 2 / 15)",
        "unit = 1000000\nprint(unit / 15)",
    ],
)
def test_a_skill_keeps_a_scaled_value_fixed_when_in_doubt(run, program):
    question = "Half of ${} million goes to {} people."
    skill = skill_for(run, question.format(2, 15), program)
    assert run(bind_skill(skill, question.format(2, 10))).strip() == "100000.0"
    assert bind_skill(skill, question.format(3, 10)) is None


def test_a_skill_never_takes_a_change_of_unit_for_one_million(run):
    question = "Add {} million and {} million, in millions."
    skill = skill_for(run, question.format(1, 3), "print((1000000 + 3000000) // 1000000)")
    assert run(bind_skill(skill, question.format(1, 8))).strip() == "9"
    assert bind_skill(skill, question.format(2, 8)) is None


def test_an_analogy_guesses_where_a_skill_is_in_doubt(run):
    old, program, new = "Square 5.", "print(5 * 5)", "Square 8."
    assert skill_for(run, old, program) is None
    assert guesses(old, program, new) == ["print(8 * 8)"]


def test_an_answer_that_only_equals_a_scaled_value_teaches_no_skill(run):
    assert skill_for(run, "Take $2.5 million from $5 million.", "print(2500000)") is None


def test_a_stored_skill_gets_its_values_as_the_question_writes_them():
    data = {"parameters": {"value_1": 0, "value_2": 1}, "values": ["5", "3"]}
    skill = Entry(id=1, origin="", kind=Kind.SKILL, cue="#% of $# million", text="...", data=data)
    assert bind_skill(skill, "7% of $2.5 million") == "value_1 = 7\nvalue_2 = 2.5\n..."


@pytest.mark.parametrize(
    ("old", "program", "new", "guess"),
    [
        (
            "Raise 1, 2 by 6%",
            "print(sum([1, 2]) * 1.06)",
            "Raise 3, 4, 5 by 8%",
            "print(sum([3, 4, 5]) * 1.08)",
        ),
        ("First 3 of stone", "print('stone'[:3])", "First 4 of bricks", "print('bricks'[:4])"),
        ("$2 million up 6%", "print(2000000 * 1.06)", "An 8% rise on $900", "print(900 * 1.08)"),
        ("At 09:30 add 15", "print('09:30', 15)", "At 09:30 add 25", "print('09:30', 25)"),
        (f"Halve {10**40}", f"print({10**40} // 2)", f"Halve {10**40 + 2}", f"print({10**40 + 2} // 2)"),
    ],
)
def test_an_analogy_changes_texts_lists_and_numbers_together(old, program, new, guess):
    assert guesses(old, program, new)[0] == guess


@pytest.mark.parametrize(
    "program", ["print([1, [2, 3]])", "print([[1], [2, 3]])", "print([*[1, 2], 3][0:, ::2])"]
)
def test_an_uneven_list_is_filled_number_by_number(program):
    new = program.replace("3", "30").replace("1", "10")
    assert new in guesses("Take 1, 2, 3", program, "Take 10, 2, 30")


@pytest.mark.parametrize(
    ("old", "reply", "new", "guess"),
    [
        ("Debt is 40 and equity is 80.", "40 / 80", "Equity of 9 against debt of 3.", "3 / 9"),
        ("40 over 80", "$\\frac{40}{80}$ is 'it'\n", "3 over 9", "$\\frac{3}{9}$ is 'it'\n"),
        ("3 and 3", "3 + 3", "4 and 5", "4 + 5"),
        ("100% of 50", "Step 1: 50", "20% of 70", "Step 1: 70"),
        ("Name a colour.", "Red, 1 of 7.", "Name 2 shapes.", "Red, 1 of 7."),
    ],
)
def test_a_draft_changes_only_the_values_in_a_reply(old, reply, new, guess):
    assert analogous_reply(reply, old, new) == guess


def test_a_scale_is_read_beside_the_value_as_written():
    read = [(each.value, each.power) for each in mentions("5 \\%, 2 Billion, 3 thousandths, 4 per century")]
    assert read == [(5, -2), (2, 9), (3, 0), (4, 0)]
