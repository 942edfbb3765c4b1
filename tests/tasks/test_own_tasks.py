"""Sources for a user's own task: templates, instructions, labels, JSON and code."""

import json
from collections import Counter

import pytest
from support.sources import noted, opened, pairs, saved, targets

from lampwright.tasks.errors import InputError
from lampwright.tasks.grading import grade
from lampwright.tasks.options import AnswerIs
from lampwright.tasks.problem import TaskSpec
from lampwright.tasks.replies import Replies
from lampwright.tasks.sources import SourceOptions, open_source
from lampwright.tasks.templates import apply_template

SQL = {"question": "How many {cats}?", "DB Schema": "cat(id)", "size": 3, "answer": "SELECT 1"}


def test_a_template_builds_the_problem(tmp_path):
    source = opened(tmp_path, SQL, template=r"{db_schema}\n\n{question} {{x \\neq {size}}}")
    assert pairs(source) == [("cat(id)\n\nHow many {cats}? {x \\neq 3}", "SELECT 1")]
    assert source.notes == ()


def test_a_template_needs_no_question_column(tmp_path):
    table = opened(
        tmp_path, "Title", "premise,claim,label", "Rain.,Wet.,yes", template="{premise} So: {claim}"
    )
    assert pairs(table) == [("Rain. So: Wet.", "yes")]
    record = {"nums": [1, 2], "target": 3}
    source = opened(tmp_path, record, template="Reach {target} with {nums}", answer_column="none")
    assert [(item.problem.question, item.target, item.problem.row) for item in source] == [
        ("Reach 3 with [1, 2]", None, record)
    ]


def test_a_template_places_the_options_without_their_scores(tmp_path):
    record = {"input": "Sky?", "target_scores": {"red": 0, "blue": 1}}
    [item] = opened(tmp_path, record, template=r"{question}\n{target_scores}\n\nChoose.")
    assert (item.problem.question, item.target) == ("Sky?\n(A) red\n(B) blue\n\nChoose.", "(B)")
    assert item.problem.row == {}


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{tables} {question}", "line 1: .*'tables', which is not among 'question', 'DB Schema'"),
        ("{question} {Answer}", "the column of the answer key"),
        ("{question.__class__}", "not a column's name"),
        ("{question[0]}", "not a column's name"),
        ("{question!r}", "not a column's name"),
        ("{question:>{size}}", "not a column's name"),
        (r"{question} in \boxed{}", "twice"),
        ("{question", "without a partner"),
        ("Solve it.", "names no column"),
    ],
)
def test_a_bad_template(tmp_path, template, message):
    with pytest.raises(InputError, match=message):
        opened(tmp_path, SQL, template=template)


def test_a_template_for_typed_and_generated_questions():
    assert apply_template(r"Q:\n{question}", "{a}\\n") == "Q:\n{a}\\n"
    assert apply_template(None, "Sum?") == "Sum?"
    with pytest.raises(InputError, match="'schema'"):
        apply_template("{schema} {question}", "Sum?")
    spec = TaskSpec("Be brief.", decimals=2)
    for item in open_source("samples", SourceOptions(template="Q: {question}", spec=spec)):
        assert (item.problem.question[:4], item.problem.spec) == ("Q: A", spec)


def test_a_rows_system_column_replaces_the_instructions(tmp_path):
    rows = [{"question": "One?", "system": "Own."}, {"question": "Two?", "system": None}]
    source = opened(tmp_path, *rows, spec=TaskSpec("Shared.", tolerance=0.5))
    assert [item.problem.spec for item in source] == [
        TaskSpec(text, tolerance=0.5) for text in ("Own.", "Shared.")
    ]


def test_a_checker_gets_the_other_columns_but_nothing_that_gives_the_key_away(tmp_path):
    secrets = dict.fromkeys(
        ["workedSolution", "unit_tests", "rationale", "answer_index", "cot_content"], "secret"
    )
    record = SQL | secrets | {"contest": 1.50, "meta": {"year": 2020, "Solution": "secret"}}
    source = opened(tmp_path, record, checker_reads_row=True)
    [item] = source
    assert item.problem.row == {"DB Schema": "cat(id)", "size": 3, "contest": 1.5, "meta": {"year": 2020}}
    assert noted(source).endswith(f"not used: {', '.join(map(repr, secrets))}.")


@pytest.mark.parametrize("task", ["text", "code", "json"])
def test_keys_are_kept_as_written(tmp_path, task):
    keys = ["2,5", "1.234", "x\n#### 3", r"the answer is \boxed{4}", "n/a"]
    rows = ["question;answer", *(f'Which?;"{key}"' for key in keys)]
    assert targets(opened(tmp_path, *rows, name="a.csv", task=task)) == keys


def test_json_keys_keep_their_types(tmp_path):
    key = {"name": "Zoë", "age": 30, "zip": "007", "scores": [1.5, None, True]}
    rows = [{"text": "Zoë is 30.", "expected": key}, {"text": "Nobody.", "expected": []}]
    items = list(opened(tmp_path, *rows, spec=TaskSpec(json_schema="{}")))
    assert [(item.problem.task, json.loads(item.target)) for item in items] == [("json", key), ("json", [])]
    with pytest.raises(InputError, match="--task json"):
        opened(tmp_path, *rows)


MESSAGES = ["text,intent", "Where is it?,track", "Stop it.,cancel", "Is it here?,Track", "Pay me.,refund"]


@pytest.mark.parametrize("task", ["label", None])
def test_the_labels_are_the_answers_of_the_whole_file(tmp_path, task):
    source = opened(tmp_path, *MESSAGES, name="a.csv", task=task, limit=1)
    [item] = source
    assert (item.problem.task, item.target) == ("label", "track")
    assert item.problem.spec.labels == ("cancel", "refund", "track")
    assert "The labels are the 3 distinct answers" in noted(source)


def test_a_category_beside_a_question_is_no_answer_and_numbers_are_no_classes(tmp_path):
    assert targets(opened(tmp_path, *[{"question": "Sum?", "category": "easy"}] * 2)) == [None, None]
    source = opened(tmp_path, *({"text": "Sum?", "label": label} for label in (4, 4, 5)))
    assert {item.problem.task for item in source} == {"math"}


def test_lists_of_labels(tmp_path):
    items = list(
        opened(tmp_path, "text,labels", "One,\"['b', 'a']\"", "Two,['c']", name="a.csv", task="label")
    )
    assert targets(items) == ["b, a", "c"]
    assert {item.problem.spec for item in items} == {TaskSpec(labels=("a", "b", "c"), multi_label=True)}
    [item] = opened(tmp_path, {"text": "One", "target": "b,a"}, task="label", spec=TaskSpec(multi_label=True))
    assert (item.target, item.problem.spec.labels) == ("b,a", ("a", "b"))


def test_answers_are_checked_against_given_labels(tmp_path):
    source = opened(tmp_path, *MESSAGES, name="a.csv", spec=TaskSpec(labels=("track", "cancel")))
    assert "leave out 1 answer" in noted(source)
    rows, spec = [{"text": "Good.", "label": 1}], TaskSpec(labels=("bad", "good"))
    with pytest.raises(InputError, match="--answer-is"):
        opened(tmp_path, *rows, spec=spec)
    assert targets(opened(tmp_path, *rows, spec=spec, answer_is=AnswerIs.INDEX_FROM_0)) == ["good"]


def test_labels_that_cannot_be_known(tmp_path):
    with pytest.raises(InputError, match="--labels"):
        opened(tmp_path, {"text": "Good.", "label": "good"}, task="label")
    with pytest.raises(InputError, match="--labels"):
        open_source("-", SourceOptions(task="label"))


STUB = {
    "task_id": "Own/0",
    "prompt": '\ndef double(x):\n    """Twice x."""\n',
    "entry_point": "double",
    "canonical_solution": "    y = 2 * x\n    return y\n",
    "test": "\ndef check(candidate):\n    assert candidate(2) == 4\n",
}
ASSERTS = ["assert root(4) == 2", "assert root(nine) == math.sqrt(9)"]
WRITTEN = {"task_id": 11, "code": "def root(x):\r\n\treturn x ** 0.5", "test_list": ASSERTS}


@pytest.mark.parametrize(
    ("record", "question", "solution"),
    [
        (STUB, STUB["prompt"].strip(), "canonical_solution"),
        (
            WRITTEN | {"text": "Take a root.", "test_setup_code": "import math\r\nnine = 9"},
            f"Take a root.\n\n{ASSERTS[0]}",
            "code",
        ),
        (
            WRITTEN
            | {
                "prompt": "Take a root.",
                "test_imports": ["import math", "nine = 9"],
                "test_list": str(ASSERTS),
            },
            f"Take a root.\n\n{ASSERTS[0]}",
            "code",
        ),
    ],
)
def test_programming_problems(tmp_path, record, question, solution):
    [item] = opened(tmp_path, record)
    assert (item.problem.id, item.problem.task, item.problem.question) == (
        str(record["task_id"]),
        "code",
        question,
    )
    assert item.problem.row.keys() <= {"task_id", "entry_point"}
    broken = record | {"task_id": "broken", solution: record[solution].replace("return", "return 1 +")}
    replies = Replies(saved(tmp_path, record, broken), SourceOptions(), solution)
    assert [grade(item.problem, text, item.target).correct for item, text, _ in replies] == [True, False]


def test_a_solution_is_never_the_tests(tmp_path):
    record = {"question": "Write f.", "solution": "def f(): pass"}
    assert targets(opened(tmp_path, record, task="code")) == [None]
    assert targets(opened(tmp_path, record | {"tests": ["assert f()", "f()"]}, task="code")) == [
        "assert f()\nf()"
    ]
    with pytest.raises(InputError, match="the column of the answer key"):
        opened(tmp_path, STUB, template="{prompt}{test}")


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("banking77_test.csv", {"label": 1000}),
        ("formula_test.jsonl", {"math": 200}),
        ("formula_as_published.jsonl", {"math": 20}),
        ("finer_val_30.jsonl", {"math": 30}),
        ("humaneval.jsonl", {"code": 164}),
    ],
)
def test_public_streams_read_with_no_options(shared, name, kinds):
    items = list(open_source(str(shared(f"data/streams/{name}"))))
    assert Counter(item.problem.task for item in items) == kinds
    assert all(item.target for item in items)
    assert len(items[0].problem.spec.labels) == (77 if "label" in kinds else 0)
