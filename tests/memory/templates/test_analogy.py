"""Giving a solved problem's program the numbers or texts of another."""

import pytest

from lampwright.memory.records import Entry, Kind
from lampwright.memory.templates import analogues, could_be_luck, method_of


def guesses(old, code, new):
    text = f"{old}\n\n```python\n{code}\n```"
    entry = Entry(id=1, origin="", kind=Kind.EXAMPLE, cue=old, text=text, data={"form": "program"})
    return [program for _, program in analogues([entry], new)]


@pytest.mark.parametrize(
    ("old", "code", "new", "first"),
    [
        ("Debt is 40 and equity is 80.", "print(40 / 80)", "Equity of 9 against debt of 3.", "print(3 / 9)"),
        ("5% of $2 million", "print(0.05 * 2000000)", "Of $300, take 12%", "print(0.12 * 300)"),
        ("5% of 200", "print(200 * 5 / 100)", "7% of 50", "print(50 * 7 / 100)"),
        ("10 over 2 years", "print(round(10 / 2, 2))", "9 over 7 years", "print(round(9 / 7, 2))"),
    ],
)
def test_amounts_are_paired_by_their_units_and_words(old, code, new, first):
    assert guesses(old, code, new)[0] == first


@pytest.mark.parametrize(
    ("code", "new"), [("print(4 + 5)", "1, 2 and 3"), ("print(9)", "1 and 2"), ("(", "1 and 2")]
)
def test_there_is_no_guess_without_a_place_for_each_amount(code, new):
    assert guesses("4 and 5", code, new) == []


def test_a_method_is_a_program_without_its_numbers_and_names():
    assert method_of("a = 1\nprint(a / 2)") == method_of("debt = 7.5\nprint(debt / 3)")
    assert method_of("print(1 / 2)") != method_of("print(1 * 2)")
    assert method_of("print(min(1, 2))") != method_of("print(max(1, 2))")


def test_a_short_answer_is_believed_only_of_the_first_guess():
    assert [could_be_luck("0.06", count) for count in (1, 2)] == [False, True]
    assert not could_be_luck("14.4", 10)
    assert [could_be_luck("False", count) for count in (1, 2)] == [False, True]
    assert not could_be_luck("yadsendew", 10)


@pytest.mark.parametrize(
    ("old", "code", "new", "guess"),
    [
        ("Reverse: stone", "print('stone'[::-1])", "Reverse: it's \\n", 'print("it\'s \\\\n"[::-1])'),
        ("Sort: b, a.", "print(sorted(['b', 'a']))", "Sort: z, y, x.", "print(sorted(['z', 'y', 'x']))"),
        ("Add 1.50; -2", "print(sum((1.5, -2)))", "Add -4; 0.25; 7", "print(sum((-4, 0.25, 7)))"),
        ("Top of\n1 2\n3 4", "print([[1, 2], [3, 4]][0])", "Top of\n5 6 7", "print([[5, 6, 7]][0])"),
        ("Keep ['a', 'b']", "print(['a', 'b'])", "Keep ['c', 'd', 'e']", "print(['c', 'd', 'e'])"),
        (
            'Give a count of "a" in "a cat".',
            "print('a cat'.count('a'))",
            'Give a count of "o" in "no dog".',
            "print('no dog'.count('o'))",
        ),
    ],
)
def test_what_a_program_quotes_is_taken_from_the_same_place_in_the_new_question(old, code, new, guess):
    assert guesses(old, code, new)[0] == guess


@pytest.mark.parametrize(
    ("old", "code", "new"),
    [
        ("Reverse: stone", "print('stone'[::-1])", "Capitalise: brick"),
        ("Reverse: stone", "print('stone'[::-1])", "Reverse: "),
        ("Reverse: stone", "print('enots')", "Reverse: brick"),
        ("Add 1, 2", "print(sum([1, 2]))", "Add one, two, three"),
    ],
)
def test_there_is_no_guess_where_more_than_the_quotations_differs(old, code, new):
    assert guesses(old, code, new) == []


@pytest.mark.parametrize(
    "code", [f"print({' + '.join(['4'] * 600)})", f"print(4, 0x{'f' * 5000} % 7)"], ids=["deep", "large"]
)
def test_a_program_too_deep_or_too_large_to_write_out_is_passed_over(code):
    assert (guesses("Take 4", code, "Take 5"), method_of(code)) == ([], None)
