import pytest

from lampwright.tasks.answers.compare import compare


@pytest.mark.parametrize(
    ("answer", "target", "tolerance", "equal"),
    [
        ("101", "100", 0.01, True),
        ("101.01", "100", 0.01, False),
        ("100", "101.01", 0.01, True),
        ("13", "10", 0.3, True),
        ("-99.5", "-100", 0.01, True),
        ("0.009", "0", 0.01, True),
        ("0.009", "0.001", 0.01, False),
        (r"\$1.2 million", "1,205,000", 0.01, True),
        ("5%", "0.05", 0.01, False),
        ("5%", "0.05", 0, False),
        ("5.01%", "5", 0.01, True),
        (r"\sqrt{2}", "1.41", 0.01, True),
        (r"\sqrt{2}", "1.39", 0.01, False),
        ("(1.001, 2)", "(1, 2)", 0.01, True),
        ('{"a": 1.001}', '{"a": 1}', 0.01, True),
        ("5 km", "5 m", 0.01, False),
    ],
)
def test_tolerance(answer, target, tolerance, equal):
    assert compare(answer, target, tolerance=tolerance).equal is equal


@pytest.mark.parametrize(
    ("answer", "target", "decimals", "equal"),
    [
        ("2.675", "2.68", 2, True),
        ("2.665", "2.67", 2, True),
        ("-2.665", "-2.67", 2, True),
        ("2.674", "2.68", 2, False),
        ("1/3", "0.334", 2, True),
        (r"x = 2\pi", "6.28", 2, True),
        ("2.5", "3", 0, True),
        ("-0.001", "0", 2, True),
        ("0.05", "5%", 2, False),
    ],
)
def test_decimals(answer, target, decimals, equal):
    assert compare(answer, target, decimals=decimals).equal is equal
