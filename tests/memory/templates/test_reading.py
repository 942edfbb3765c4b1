from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lampwright.memory.templates import answers_in, shape
from lampwright.memory.templates.outputs import MAX_READINGS
from lampwright.memory.templates.values import literal, values_in


@pytest.mark.parametrize(
    ("question", "expected", "values"),
    [
        ("10 ? 6 ? 21 = -5", "# ? # ? # = #", "10 6 21 -5"),
        ("10-5, (2)-1 and 3 - 4", "#-#, (#)-# and # - #", "10 5 2 1 3 4"),
        ("Pay $1,250.50 or\n  $.75.", "Pay $# or $#.", "1250.5 0.75"),
        ("Sort 1,2,300 and 100,200,3", "Sort #,#,# and #,#,#", "1 2 300 100 200 3"),
        ("From −3 to 1.5e3 at 20%", "From # to # at #%", "-3 1500 20"),
        ("x2 + a_1 in H2O, 5km", "x2 + a_1 in H2O, #km", "5"),
        ("Box # holds 3", "Box ## holds #", "3"),
        ("9" * 5000, "9" * 5000, ""),
    ],
    ids=range(8),
)
def test_a_shape_is_the_question_without_its_values(question, expected, values):
    assert shape(question) == expected
    assert values_in(question) == list(map(Decimal, values.split()))


@given(st.lists(st.integers(-(10**30), 10**30) | st.decimals(-1000, 1000, places=3), min_size=1, max_size=6))
def test_any_values_give_one_shape_and_are_read_back(values):
    question = f"Add {' and '.join(map(str, values))}."
    assert shape(question) == f"Add {' and '.join('#' * len(values))}."
    assert [Decimal(literal(value)) for value in values_in(question)] == values


@pytest.mark.parametrize(
    ("output", "best"),
    [
        ("42\n", "42"),
        ("Solution found: 9 * 17 - 26 = 127\n", "9 * 17 - 26 = 127"),
        ("The equation is (1 + 2) * 3 = 9.\n", "(1 + 2) * 3 = 9"),
        ("3 pens cost $4.50 in all\n", "4.50"),
        ("total = -18\n", "-18"),
        ("x = 3/4\n", "3/4"),
        ("['1 + 2 = 3', '1 * 3 = 3']\n", "1 + 2 = 3"),
        ("Answer:\n17\nChecked 64 cases\n", "17"),
        ("step 1\nstep 2\nFinal answer: 2*sqrt(3)\n", "2*sqrt(3)"),
        ("np.float64(2.5)\n", "2.5"),
        ("299.99999999999994\n", "300"),
        ("0.30000000000000004\n", "0.3"),
        ("0.3333333333333333\n", "0.3333333333333333"),
        ("1.0000001\n", "1.0000001"),
        ("Option: (C)\n", "(C)"),
    ],
)
def test_the_best_reading_comes_first(output, best):
    assert answers_in(output)[0] == best


def test_the_first_of_many_results_is_also_read():
    assert "1 + 2 = 3" in answers_in("1 + 2 = 3\nTried 16 combinations\nDone\n")


@given(st.text("0123456789 \n:=-.,'ab"))
def test_readings_are_few_distinct_and_taken_from_the_output(output):
    readings = answers_in(output)
    assert len(set(readings)) == len(readings) <= MAX_READINGS
    assert all(reading and reading in output for reading in readings)
    assert bool(readings) >= any(map(str.isdigit, output))
