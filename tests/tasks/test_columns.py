import json

import pytest

from lampwright.tasks.errors import InputError
from lampwright.tasks.options import AnswerIs
from lampwright.tasks.sources import SourceOptions, open_source

COLOURS = ["red", "green", "blue"]
ASKED = "Sky?\nOptions:\n(A) red\n(B) green\n(C) blue"


@pytest.fixture
def read(tmp_path):
    def items(*records, **options):
        (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
        return list(open_source(str(tmp_path / "a.jsonl"), SourceOptions(**options)))

    return items


@pytest.mark.parametrize(
    ("record", "question", "target"),
    [
        ({"PROBLEM": "Sum?", "Final Answer": 0}, "Sum?", "0"),
        ({"input": "Sum?", "target": "NaN"}, "Sum?", None),
        ({"input": "Sum?", "target": False}, "Sum?", "false"),
        ({"Problem": 3, "Question": "Sum?", "answer": None}, "Sum?", None),
        ({"problem": "Sum?", "question": "Sum?", "answer": 27.0}, "Sum?", "27.0"),
        ({"Body": "Ann has 2.", "Question": "How many?", "Answer": 2}, "Ann has 2. How many?", "2"),
        ({"question": "Sum?", "answer": "1 + 2 = <<1+2=3>>3\n#### 3"}, "Sum?", "3"),
        ({"problem": "Sum?", "solution": r"It is $\boxed{\frac{1}{2}}$."}, "Sum?", r"\frac{1}{2}"),
        ({"problem": "Sum?", "solution": "Add them.", "answer": "3"}, "Sum?", "3"),
        ({"question": "Sum?", "answers": ["3", "three"]}, "Sum?", "3 or three (any is accepted)"),
        (
            {"prompt": [{"role": "system", "content": "Hi"}, {"role": "user", "content": "Sum?"}]},
            "Sum?",
            None,
        ),
        ({"question": "Sum?", "a": 1, "b": 2, "answer": 3}, "Sum?", "3"),
        ({"question": "Sum?", "answer": "4", "correct": False, "model_calls": 1}, "Sum?", None),
        ({"question": "Half \ud83d?"}, "Half \ufffd?", None),
    ],
)
def test_usual_columns(read, record, question, target):
    [item] = read(record)
    assert (item.problem.question, item.target) == (question, target)


@pytest.mark.parametrize(
    "fields",
    [
        {"options": COLOURS, "answer": "C", "answer_index": 2},
        {"options": COLOURS, "answer": "blue"},
        {"options": COLOURS, "answer": "(c) blue"},
        {"options": ["A)red", "B)green", "C)blue"], "correct": "C"},
        {"options": "['red' 'green' 'blue']", "answer": "C"},
        {"options": "red|green|blue", "answer": "C"},
        {"choices": {"label": ["1", "2", "3"], "text": COLOURS}, "answerKey": "3"},
        {"choices": dict(zip("ABC", COLOURS, strict=True)), "answer": "c"},
        {"A": "red", "B": "green", "C": "blue", "D": "", "answer": "C"},
        {"Option 1": "red", "Option 2": "green", "Option 3": "blue", "answer": 3},
    ],
)
def test_options_join_the_question(read, fields):
    [item] = read({"question": "Sky?"} | fields)
    assert (item.problem.question, item.problem.task, item.target) == (ASKED, "multiple-choice", "(C)")


def test_the_whole_file_tells_how_options_are_counted(read):
    def rows(*answers):
        return [{"question": "Sky?", "choices": COLOURS, "answer": answer} for answer in answers]

    assert [item.target for item in read(*rows(2, 0))] == ["(C)", "(A)"]
    assert [item.target for item in read(*rows(2, 3))] == ["(B)", "(C)"]
    assert [item.target for item in read(*rows(2), answer_is=AnswerIs.INDEX_FROM_1)] == ["(B)"]
    with pytest.raises(InputError, match=r"line 1: .*--answer-is"):
        read(*rows(2))
    with pytest.raises(InputError, match=r"line 2: .*none of the 3 options"):
        read(*rows(0, 3))


def test_a_right_answer_in_its_own_column_is_shuffled_among_the_wrong_ones(read):
    wrong = {f"Incorrect Answer {n}": f"wrong {n}" for n in (1, 2, 3)}
    records = [{"Question": f"Which, {n}?", "Correct Answer": "right"} | wrong for n in range(20)]
    items = read(*records)
    assert all(f"{item.target} right" in item.problem.question for item in items)
    assert {item.target for item in items} == {"(A)", "(B)", "(C)", "(D)"}
    assert items == read(*records)


def test_options_settle_ambiguous_columns(read):
    record = {"question": "Sum?", "problem": "Product?", "target": "3", "gold": "2"}
    with pytest.raises(InputError, match=r"'question' and 'problem'\. Choose with --question-column"):
        read(record)
    with pytest.raises(InputError, match="--answer-column"):
        read(record, question_column="problem")
    with pytest.raises(InputError, match="no column 'key'"):
        read(record, question_column="problem", answer_column="key")
    [item] = read(record, question_column="Problem", answer_column="gold")
    assert (item.problem.question, item.target) == ("Product?", "2")


@pytest.mark.parametrize(
    ("own", "ids"), [([0, "b"], ["0", "b"]), (["a", "a"], ["1", "2"]), ([2, None], ["1", "2"])]
)
def test_ids_are_the_files_own_only_if_they_tell_its_rows_apart(read, own, ids):
    assert [item.problem.id for item in read(*({"id": name, "question": "Sum?"} for name in own))] == ids


def test_a_stated_task_outranks_detection_but_must_fit(read):
    assert read({"question": "1 2 3 4", "task": "math"})[0].problem.task == "math"
    with pytest.raises(InputError, match=r"line 1: .*not a puzzle of the kind countdown"):
        read({"question": "Sum?"}, task="countdown")
