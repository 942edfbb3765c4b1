import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lampwright.memory.records import Draft, Kind
from lampwright.memory.templates import answers_in, bind_skill, learn_skill, shape


def learn(run, question, program, answer):
    skill = learn_skill(question, program, run, lambda output: answer in answers_in(output))
    return skill and replace(skill, data=json.loads(json.dumps(skill.data)))


def answer(run, skill, question):
    return answers_in(run(bind_skill(skill, question)))[0]


# Each solves "A ? B ? C = T" in its own style, with constants that the values below equal by chance.
STYLES = {
    "list": """
from itertools import product
target = <T>
numbers = [<A>, <B>, <C>]
for ops in product('+-*', repeat=2):
    text = f"{numbers[0]} {ops[0]} {numbers[1]} {ops[1]} {numbers[2]}"
    if round(eval(text), 2) == target:
        found = text + " = " + str(target)
found
""",
    "f-string": """
for a in '+-*':
    for b in '+-*':
        if eval(f"<A> {a} <B> {b} <C>") == <T>:
            print(f"Solution: <A> {a} <B> {b} <C> = <T>")
""",
    "template": """
from __future__ import annotations
def solve():
    '''Tries every operator between <A>, <B> and <C>.'''
    tried = 0
    for pair in [(a, b) for a in '+-*' for b in '+-*']:
        tried += 1
        text = "<A> {0} <B> {1} <C>".format(*pair)
        if eval(text) == <T>:
            return text + " = <T>"
print(solve())
""",
    "call": """
import itertools
def solve(numbers, target):
    for ops in itertools.product('+-*', repeat=len(numbers) - 1):
        text = str(numbers[0])
        for i in range(1, len(numbers)):
            text += ' %s %s' % (ops[i - 1], numbers[i])
        if eval(text) == target:
            return [f'{text} = {target}']
print(solve([<A>, <B>, <C>], <T>))
""",
    "names": """
a = <A>
b = <B>
c = <C>
goal = <T>
count = 0
for i in range(9):
    text = f"{a} {'+-*'[i // 3]} {b} {'+-*'[i % 3]} {c}"
    if eval(text) == goal and count == 0:
        count += 1
        print("The equation is", text, "=", goal)
""",
    "whole question": """
left, right = "<A> ? <B> ? <C> = <T>".split(" = ")
for a in '+-*':
    for b in '+-*':
        text = left.replace('?', a, 1).replace('?', b, 1)
        if eval(text) == eval(right):
            print(text, '=', right)
""",
}


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("source", ["2 + 1 - 3 = 0", "2 * 2 - 2 = 2", "1.5 - 9 * 2 = -16.5"])
def test_a_search_program_generalises_whatever_its_style(run, style, source):
    a, _, b, _, c, _, target = source.split()
    program = STYLES[style].replace("<A>", a).replace("<B>", b).replace("<C>", c).replace("<T>", target)
    skill = learn_skill(f"{a} ? {b} ? {c} = {target}", program, run, lambda output: f"= {target}" in output)
    assert answer(run, skill, "17 ? 5 ? 11 = -38") == "17 - 5 * 11 = -38"


@pytest.mark.parametrize(
    ("question", "source", "program", "solved", "new", "expected"),
    [
        (
            "{} pens cost ${} each. Total?",
            (3, "1.50"),
            "print(f'Total: ${3 * 1.5:.2f}')",
            "4.50",
            (8, "0.25"),
            "2.00",
        ),
        ("Ann has {}, Bo twice that. Sum?", (2,), "ann = 2\nbo = ann * 2\nann + bo", "6", (10,), "30"),
        (
            "{} rows of {}, less {}?",
            (5, 5, 5),
            "rows = 5\nwidth = 5\nless = 5\nrows * width - less",
            "20",
            (2, 9, 4),
            "14",
        ),
        ("${} less {}%?", ("1,200", 25), "price = 1_200\nround(price * 0.75)", "900", (50, 10), "45"),
        ("{}% of {}?", (20, 50), "50 * 0.2", "10.0", (50, 9), "4.5"),
        ("Sum the numbers to {}.", (100,), "sum(range(1, 101))", "5050", (4,), "10"),
        (
            "It is {} and falls by {}. Now?",
            (-3, 8),
            "start = -3\nchange = -8\nstart + change",
            "-11",
            (5, 2),
            "3",
        ),
        ("Square {}.", (-3,), "x = -3\nx ** 2", "9", (-5,), "25"),
        ("Larger of {} and {}?", (3, 9), "max(3, 9)", "9", (8, 2), "8"),
        ("Median of {}, {}, {}?", (5, 1, 9), "sorted([5, 1, 9])[1]", "5", (2, 7, 8), "7"),
        (
            "({}, {}) dot ({}, {})?",
            (1, 2, 1, 2),
            "u = [1, 2]\nv = [1, 2]\nu[0]*v[0] + u[1]*v[1]",
            "5",
            (1, 2, 3, 4),
            "11",
        ),
        ("Halve {}.", (7,), "value_1 = 2\nx = 7.0\nx.hex()\nx / value_1", "3.5", (9,), "4.5"),
    ],
)
def test_a_word_problem_program_generalises(run, question, source, program, solved, new, expected):
    skill = learn(run, question.format(*source), program, solved)
    assert answer(run, skill, question.format(*new)) == expected


def test_a_skill_is_a_readable_program_under_the_questions_shape(run):
    question = "Tom, 9, buys 4 pens at $3. What does he pay?"
    skill = learn(run, question, "pens = 4  # he buys 4\nprice = 3\npens * price", "12")
    assert (skill.kind, skill.cue) == (Kind.SKILL, shape(question))
    assert skill.text.splitlines() == [
        "# Solves: Tom, 9, buys {value_2} pens at ${value_3}. What does he pay?",
        "pens = value_2",
        "price = value_3",
        "pens * price",
    ]
    assert bind_skill(skill, "Tom, 9, buys 4 pens at $3. What does he save?") is None


@pytest.mark.parametrize(
    "program",
    [
        "price = 80\nprice * 3 / 4",
        "price = 80\ndiscount = 25\nprice * 3 / 4",
        "print('After 25% off:', 80 * 3 / 4)",
    ],
)
def test_a_value_that_was_worked_into_the_program_must_not_change(run, program):
    skill = learn(run, "Take 25% off $80.", program, "60.0")
    assert answer(run, skill, "Take 25% off $40.") == "30.0"
    assert bind_skill(skill, "Take 50% off $40.") is None


def test_a_value_that_cannot_be_told_from_a_constant_must_not_change(run):
    question = "{} boxes hold {} pairs each. How many socks?"
    skill = learn(run, question.format(2, 15), "pairs = 15\npairs * 2 * 2", "60")
    assert answer(run, skill, question.format(2, 5)) == "20"
    assert bind_skill(skill, question.format(3, 5)) is None


@pytest.mark.parametrize(
    ("question", "program", "solved"),
    [
        ("What is 6 times 7?", "print(42)", "42"),
        ("What is 6 times 7?", "a, b = 6, 7\nprint(f'{a} times {b} is 42')", "42"),
        ("What is 6 times 7?", "print(6 + 7)\nprint('Answer: 42')", "42"),
        ("What is 7 times 1?", "print(7)", "7"),
        ("10 ? 6 ? 21 = -5", "print('10 + 6 - 21 = -5')", "10 + 6 - 21 = -5"),
        ("10 ? 6 ? 21 = -5", "n = [10, 6, 21]\nf'{n[0]} + {n[1]} - {n[2]} = {-5}'", "10 + 6 - 21 = -5"),
        ("What is 6 times 7?", "print(6 + 7)", "42"),
        ("What is 6 times 7?", "6 * 7 / 0", "42"),
        ("What is 6 times 7?", "6 * (7", "42"),
        pytest.param("What is 6 times 7?", "-" * 9000 + "6 * 7", "42", id="too deep to parse"),
        ("What is six times seven?", "6 * 7", "42"),
    ],
)
def test_a_fixed_answer_or_a_broken_program_teaches_nothing(run, question, program, solved):
    assert learn(run, question, program, solved) is None


SKILL = Draft(kind=Kind.SKILL, text="x * 2", cue="Double #.", data={"parameters": {"x": 0}, "values": ["4"]})


def test_binding_ignores_data_that_others_keep_with_a_skill():
    assert (
        bind_skill(replace(SKILL, data={**SKILL.data, "confirmed_on": []}), "Double -7.") == "x = -7\nx * 2"
    )


@pytest.mark.parametrize(
    "damage",
    [
        {"parameters": {}},
        {"parameters": {"x": 1}},
        {"parameters": {"x": -1}},
        {"parameters": {"x": "0"}},
        {"parameters": {"import os; x": 0}},
        {"parameters": {"x\n": 0}},
        {"values": []},
        {"values": ["sNaN"]},
    ],
)
def test_a_malformed_skill_is_not_bound(damage):
    assert bind_skill(replace(SKILL, data=SKILL.data | damage), "Double 7.") is None


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["x", "é"]), inner),
    max_leaves=4,
)


@given(JSON | st.fixed_dictionaries({"parameters": JSON, "values": JSON}))
def test_no_data_makes_binding_fail(data):
    assert bind_skill(replace(SKILL, data=data), "Double 7.") in (None, "x = 7\nx * 2")
