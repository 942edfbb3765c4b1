"""Keys and options are found in the layouts that data sets and people use, or a note says otherwise."""

import json

import pytest
from support.sources import noted, opened, pairs, saved, targets

from lampwright.tasks.errors import InputError
from lampwright.tasks.options import AnswerIs, DecimalMark
from lampwright.tasks.replies import Replies
from lampwright.tasks.sources import SourceOptions, open_source

COLOURS = ["red", "green", "blue"]
ASKED = "Sky?\nOptions:\n(A) red\n(B) green\n(C) blue"


@pytest.mark.parametrize(
    "fields",
    [
        {"answer": None, "label": 12},
        {"target": "", "answers": [], "answer_value": 12},
        {"Correct Answer (numeric)": 12, "answer_type": "integer"},
        {"short_answer": "12", "solution": "Multiply the two."},
        {"ideal": "12", "model_answer": "13"},
        {"answers": {"text": ["12", "12"], "answer_start": [0, 9]}},
        {"reward_model": {"style": "rule", "ground_truth": "12"}},
    ],
)
def test_a_key_under_an_unusual_name(tmp_path, fields):
    assert targets(opened(tmp_path, {"question": "3 x 4?"} | fields)) == ["12"]


def test_a_column_stands_in_for_an_empty_key_only_if_it_never_stands_beside_one(tmp_path):
    rows = [{"q": "One?", "answer": None, "label": "1"}, {"q": "Two?", "answer": "2", "label": None}]
    source = opened(tmp_path, *rows)
    assert targets(source) == ["1", "2"]
    assert "read from 'label' or 'answer'" in noted(source)
    source = opened(tmp_path, *rows, {"q": "Three?", "answer": "3", "label": "hard"})
    assert targets(source) == [None, "2", "3"]
    assert "1 of the 3 rows" in noted(source)
    assert targets(opened(tmp_path, {"q": "One?", "target": None, "correct": True})) == [None]


@pytest.mark.parametrize(
    "chat",
    [
        {"messages": [("system", "Be brief."), ("user", "3 x 4?"), ("assistant", "The answer is 12.")]},
        {"input": [("developer", "Be brief."), ("user", [{"type": "text", "text": "3 x 4?"}])], "ideal": 12},
        {"conversations": [("system", "Be brief."), ("human", "3 x 4?"), ("gpt", "12")]},
    ],
)
def test_a_chat(tmp_path, chat):
    name = next(iter(chat))
    fields = ("from", "value") if name == "conversations" else ("role", "content")
    [item] = opened(tmp_path, chat | {name: [dict(zip(fields, turn, strict=True)) for turn in chat[name]]})
    assert (item.problem.question, item.problem.spec.instructions, item.target) == (
        "3 x 4?",
        "Be brief.",
        "12",
    )
    assert "12" not in json.dumps(item.problem.row)


@pytest.mark.parametrize(
    "record",
    [
        {"input": "Sky?", "target_scores": {"red": 0, "green": 0.0, "blue": 1, "another row's": None}},
        {"question": "Sky?", "mc1_targets": {"choices": COLOURS, "labels": [0, 0, 1]}},
        {"question": "Sky?", "options": [{"text": text, "correct": text == "blue"} for text in COLOURS]},
        {"question": {"stem": "Sky?", "choices": dict(zip("xyz", COLOURS, strict=True))}, "answerKey": "z"},
        {"question": "Sky?", "options": "A) red B) green C) blue", "answer": "C"},
        {"question": "Sky?", "options": "a ) red , b ) green , c ) blue", "correct": "c"},
        {"question": "Sky?", "options": "A. red; B. green; C. blue", "answer": "blue"},
        {"question": "Sky?", "options": ["A.red", "B.green", "C.blue"], "answer": "C"},
        {"question": "Sky?\nA.red  B.green  C.blue", "answer": "blue"},
        {"question": "Sky? A．red B．green C．blue", "answer": "blue"},
        {"question": "Sky? (a) red (b) green (c) blue", "answer": "c"},
    ],
)
def test_options_wherever_they_are_kept(tmp_path, record):
    [item] = opened(tmp_path, record)
    assert (item.problem.task, item.target) == ("multiple-choice", "(C)")
    assert item.problem.question in (ASKED, record.get("question"))
    assert "correct" not in json.dumps(item.problem.row)


@pytest.mark.parametrize(
    "question",
    [
        "Ann walks to A. She runs to B. She rides to C. How far is that?",
        "Find these: (a) the sum (b) the product (c) their ratio",
        "Stock:\nA:5 pens, B:3 pens, C:4 pens. How many are there?",
    ],
)
def test_letters_in_prose_are_not_options(tmp_path, question):
    [item] = opened(tmp_path, {"question": question, "answer": 12})
    assert (item.problem.question, item.problem.task, item.target) == (question, "math", "12")


@pytest.mark.parametrize(
    "key", ["AC", "A, C", "c;a", "A and C", "(A)(C)", ["C", "A"], ["red", "blue"], [0, 2]]
)
def test_several_right_options(tmp_path, key):
    rows = [{"question": "Sky?", "options": COLOURS, "answers": answer} for answer in ("B", key)]
    items = list(opened(tmp_path, *rows))
    assert targets(items) == ["(B)", "(A), (C)"]
    assert [item.problem.spec.multi_label for item in items] == [True, True]


def test_options_that_are_each_right_and_keys_that_only_look_like_several(tmp_path):
    items = list(
        opened(
            tmp_path,
            {"input": "Sky?", "target_scores": {"red": 1, "green": 0, "blue": 1}},
            {"input": "Sky?", "options": COLOURS, "answer": "A or C"},
            {"input": "Longest side?", "options": ["BC", "AB", "AC"], "answer": "AB"},
        )
    )
    assert targets(items) == ["(A) or (C) (any is accepted)"] * 2 + ["(B)"]
    assert not any(item.problem.spec.multi_label for item in items)


def test_options_in_a_table_without_a_header(tmp_path):
    def read(row, question, answer, **options):
        return opened(tmp_path, row, name="a.csv", question_column=question, answer_column=answer, **options)

    assert pairs(read("7,Sky?,red,green,blue,C", "2", "6")) == [(ASKED, "(C)")]
    assert pairs(read("Sky?,C,red,green,blue", "1", "2")) == [(ASKED, "(C)")]
    assert pairs(read("Sky?,red,green,blue,2", "1", "5", answer_is=AnswerIs.INDEX_FROM_0)) == [(ASKED, "(C)")]
    source = read("3 x 4?,easy,week 1,12", "1", "4")
    assert pairs(source) == [("3 x 4?", "12")]
    assert "not used: '2', '3'" in noted(source)


def test_unused_columns_and_missing_answers_are_noted_once(tmp_path):
    source = opened(tmp_path, ",Question,Awnser,Level,Blank", "0,One?,1,,", "1,Two?,2,easy,", name="a.csv")
    unused, unanswered = source.notes
    assert unused.endswith("not used: 'Awnser', 'Level'.")
    assert "No row" in unanswered
    assert "If 'Awnser' holds them" in unanswered
    assert opened(tmp_path, {"id": 1, "question": "One?", "answer": 1, "system": "Hi."}).notes == ()
    assert opened(tmp_path, {"question": "4 5 6 10"}).notes == ()  # The puzzle has a checker.


def test_standard_input_has_its_notes_too(tmp_path, monkeypatch):
    notes = []
    with (tmp_path / saved(tmp_path, *[{"question": "One?", "level": 1}] * 2)).open() as stream:
        monkeypatch.setattr("sys.stdin", stream)
        assert len(list(open_source("-", notify=notes.append))) == 2
    assert [note.split(" of ")[0] for note in notes] == ["Columns", "No row"]


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
@pytest.mark.parametrize(
    "line", ["Problem, part two: add 1", "Input; then halve 8", "Text,twice", "Query | x"]
)
@pytest.mark.parametrize("position", range(4))
def test_a_problem_that_begins_like_a_header(tmp_path, name, line, position):
    lines = ["What is 1 + 1?", "If x is 3, what is 2x?", "Halve 10."]
    lines.insert(position, line)
    assert pairs(opened(tmp_path, *lines, name=name)) == [(line, None) for line in lines]


@pytest.mark.parametrize(
    "text",
    [
        '# Week 1\n\n| **Question** | Answer |\n|:--|--:|\n| "Is" \\|-2\\|? | 2 |\n\nGood luck!',
        'Question | Answer\n--- | ---\n"Is" \\|-2\\|? | 2',
        '+---+---+\n| question | answer |\n+===+===+\n| "Is" \\|-2\\|? | 2 |\n+---+---+',
    ],
)
def test_a_markdown_table(tmp_path, text):
    assert pairs(opened(tmp_path, text, name="a.md")) == [('"Is" |-2|?', "2")]


def test_latex_with_single_backslashes_is_restored_and_noted(tmp_path):
    source = opened(tmp_path, r'{"q": "\tan x \times \\sqrt{2}\nnext \\frac12", "answer": "\frac{1}{2}"}')
    assert pairs(source) == [("\\tan x \\times \\sqrt{2}\nnext \\frac12", r"\frac{1}{2}")]
    assert "not doubled" in noted(source)
    code = "def f():\n\ttext = 1 \neq = 2\n\tan = 3\r\n\\times"
    source = opened(tmp_path, {"question": code, "answer": 1})
    assert (pairs(source), source.notes) == ([(code.replace("\r", ""), "1")], ())
    with pytest.raises(InputError, match="Write each backslash twice"):
        opened(tmp_path, r'{"question": "\sqrt{4}?"}')


@pytest.mark.parametrize(
    ("separator", "answers", "expected"),
    [
        ("\t", ["12,500", "4,7"], None),
        (";", ["12,500", "4,7"], None),
        ("|", ["4,7"], None),
        ("\t", ["12,500", "4,7", "0,05"], ["12.500", "4.7", "0.05"]),
        ("\t", ["12,500", "4,7", "0.5"], ["12,500", "4,7", "0.5"]),
    ],
)
def test_two_roots_are_too_little_evidence_of_decimal_commas(tmp_path, separator, answers, expected):
    rows = [f"question{separator}answer", *(f"Which?{separator}{answer}" for answer in answers)]
    if expected:
        assert targets(opened(tmp_path, *rows, name="a.csv")) == expected
        return
    with pytest.raises(InputError, match="--decimal"):
        opened(tmp_path, *rows, name="a.csv")
    assert targets(opened(tmp_path, *rows, name="a.csv", decimal=DecimalMark.POINT)) == answers


def replies(tmp_path, *rows):
    return Replies(saved(tmp_path, *rows, name="a.csv"), SourceOptions())


def test_replies_follow_the_files_decimal_mark_unless_they_have_their_own(tmp_path):
    read = replies(tmp_path, "reply;target", r"Also $0{,}75$.;0,75", "1.250,5 kg;1250,5", "(1,2);(1,2)")
    assert [reply.text for reply in read] == ["Also $0.75$.", "1250.5 kg", "(1,2)"]
    read = replies(tmp_path, "reply;target", "It is 0.05.;0,05", "It is 1.125.;1,125")
    assert [(text, item.target) for item, text, _ in read] == [
        ("It is 0.05.", "0.05"),
        ("It is 1.125.", "1.125"),
    ]


@pytest.mark.parametrize("last", ["Grand total:,,,3", ",Average,,1.5", "Yhteensä,,,3"])
def test_a_row_of_totals_is_no_reply(tmp_path, last):
    read = replies(tmp_path, "id,question,reply,target", "a,One?,1,1", "b,Two?,,2", last)
    assert [(item.problem.id, text) for item, text, _ in read] == [("a", "1"), ("b", "")]
    assert "was skipped" in noted(read)
    assert "empty reply" in noted(read)


def test_an_expected_verdict_beside_the_target_is_not_the_key(tmp_path):
    [item] = opened(tmp_path, {"question": "3 + 4?", "target": "7", "expected": False})
    assert item.target == "7"
