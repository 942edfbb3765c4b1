"""Files as labelling tools, fine-tuning services and other libraries write them."""

import json

import pytest

from lampwright import Solver
from lampwright.tasks.given import make_item
from lampwright.tasks.grading import grade_item
from lampwright.tasks.problem import TaskSpec
from lampwright.tasks.sources import SourceOptions, open_source


def annotated(text, *choices):
    return {"data": {"text": text}, "annotations": [{"id": 1, "result": [{"value": {"choices": choices}}]}]}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


SEVERAL = {"task": "label", "spec": TaskSpec(multi_label=True)}
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Fine"}]
NESTED = [{"a": {"b": [{"c": text}]}, "z": {"y": key}} for text, key in (("Fine", "up"), ("Poor", "down"))]


@pytest.mark.parametrize(
    ("content", "options", "keys"),
    [
        (json.dumps([annotated("Fine", "up"), annotated("Poor", "down")]), {"task": "label"}, ["up", "down"]),
        (lines(*NESTED), {"question_column": "a.b.0.c", "answer_column": "z.y"}, ["up", "down"]),
        (lines(*NESTED), {"question_column": "a.b.c", "answer_column": "z.y"}, ["up", "down"]),
        ('text,label\nFine,up\nPoor,"{""choices"": [""up"", ""down""]}"\n', SEVERAL, ["up", "up, down"]),
        ("__label__up Fine\nPoor __label__down __label__up\n", SEVERAL, ["up", "down, up"]),
        (
            lines({"text": "Fine", "labels": ["a", "b"]}, {"text": "Poor", "labels": []}),
            SEVERAL,
            ["a, b", "[]"],
        ),
        (
            lines({"prompt": "Fine", "completion": "up"}, {"prompt": "Poor", "completion": "x"}),
            {},
            ["up", "x"],
        ),
        (lines(*({"custom_id": n, "body": {"model": "m", "messages": CHAT}} for n in "a")), {}, [None]),
    ],
)
def test_questions_and_keys_are_found(tmp_path, content, options, keys):
    (tmp_path / "rows.txt").write_text(content)
    items = list(open_source(str(tmp_path / "rows.txt"), SourceOptions(**options)))
    assert [(i.problem.question, i.target) for i in items] == list(zip(["Fine", "Poor"], keys, strict=False))
    assert not any(word in str(item.problem.row) for item in items for word in ("'up'", "down"))


def test_numbers_that_repeat_under_label_are_labels(tmp_path):
    (tmp_path / "rows.tsv").write_text("text\tlabel\nFine\t1\nPoor\t0\nGood\t1\nBad\t0\n")
    assert {item.problem.spec.labels for item in open_source(str(tmp_path / "rows.tsv"))} == {("0", "1")}


def schema(**properties):
    return TaskSpec(json_schema=json.dumps({"type": "object", "properties": properties}))


TWO_BLOCKS = (
    "```python\ndef half(n):\n    return n / 2\n```\nThen:\n```python\ndef f(n):\n    return half(n)\n```"
)
TAGS, CENTS = TaskSpec(labels=("a", "b"), multi_label=True), schema(a={"multipleOf": 0.01})
MATRIX = r"\begin{pmatrix}1 & 3 \\ 0 & 2\end{pmatrix}"


@pytest.mark.parametrize(
    ("question", "task", "spec", "reply", "key", "is_right"),
    [
        ("Tag it.", "label", TAGS, "None.", "[]", True),
        ("Tag it.", "label", TAGS, "a", "[]", False),
        ("Tag it.", "label", TAGS, "[]", "a", False),
        ("Price?", "json", CENTS, '{"a": 1.15}', '{"a": 1.15}', True),
        ("Price?", "json", CENTS, '{"a": 1.155}', '{"a": 1.155}', False),
        ("Who?", "json", schema(a={"enum": ["x"], "nullable": True}), '{"a": null}', '{"a": null}', True),
        ("Who?", "json", schema(a={"type": "string"}), '{"a": null}', '{"a": null}', False),
        ("Write `f(n)`, which halves n.", "code", TaskSpec(), TWO_BLOCKS, "assert f(8) == 4", True),
        ("Find the equation of the line.", "math", TaskSpec(), r"\boxed{3}", "x+y=3", False),
        ("Find x+y.", "math", TaskSpec(), r"\boxed{3}", "x+y=3", True),
        ("Sum?", "math", TaskSpec(), "\\begin{align}\nS &= 2 + 5 \\\\\n&= 7\n\\end{align}", "7", True),
        ("Invert it.", "math", TaskSpec(), f"So we get $ {MATRIX} $.", MATRIX, True),
    ],
)
def test_grading(question, task, spec, reply, key, is_right):
    assert grade_item(make_item(0, question, key, task, spec), reply).correct is is_right


@pytest.mark.parametrize(
    "content",
    [
        "## A\n[m-1] helpful=2 harmful=1 :: Dates come day first.\n"
        "[s2b-02] helpful=0 harmful=0 :: Use net sums.",
        json.dumps(
            {
                "skills": {
                    "a": {"content": "Dates come day first.", "helpful": 2, "harmful": 1},
                    "b": {"content": "Use net sums.", "helpful": 0, "harmful": 0},
                    "c": {"content": "Guess the rest.", "helpful": 0, "harmful": 3, "status": "invalid"},
                }
            },
            indent=1,
        ),
    ],
)
def test_other_tools_playbooks_import_whole(tmp_path, content):
    (tmp_path / "book").write_text(content)
    with Solver("countdown-tiny", memory=tmp_path / "m.db") as solver:
        solver.memory.import_(tmp_path / "book", trust=True)
        found = [(entry.text, entry.helped, entry.harmed) for entry in solver.memory.list()]
    assert found == [("Dates come day first.", 2, 1), ("Use net sums.", 0, 0)]
