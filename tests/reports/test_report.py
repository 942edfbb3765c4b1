import csv
import re
import sys
from html.parser import HTMLParser

import pytest

from lampwright.tasks.errors import InputError
from lampwright.terminal import out

RIGHT, WRONG, UNGRADED = {"correct": True}, {"correct": False}, {"correct": None, "first_correct": None}
ERROR = {"correct": False, "status": "error", "error": "Too long."}
AWKWARD = r"2*3*4 dp[i][j] [/INST] 1:100:2 \{1,2\} <answer> <script>alert(1)</script> {{7*7}} $x^$"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def recalling(id_, text="A lesson."):
    entries = [{"id": id_, "kind": "note", "text": text}]
    return {"recalled": [id_], "trace": [{"event": "recalled", "entries": entries, "episodes": 0}]}


def test_errors_and_ungraded_answers_are_not_wrong(command, results_file):
    files = results_file("a.jsonl", [RIGHT] * 4), results_file("b.jsonl", [RIGHT, WRONG, ERROR, UNGRADED])
    _, arm = command("report", *files, "--json")
    assert (arm["total"], arm["graded"], arm["errors"], arm["accuracy"]) == (4, 2, 1, 0.5)
    assert (arm["paired"]["pairs"], arm["paired"]["lost"]) == (2, 1)
    assert sum(arm["transitions"].values()) == 2


def test_files_are_paired_by_question_and_repeats_in_order(command, results_file):
    def asked(questions, verdicts):
        return [{"question": q, "correct": bool(v)} for q, v in zip(questions, verdicts, strict=True)]

    files = (
        results_file("a.jsonl", asked("xyxz", [0, 1, 1, 0])),
        results_file("b.jsonl", asked("wyxx", [0, 1, 1, 1])),
    )
    _, arm = command("report", *files, "--json")
    assert [arm["paired"][name] for name in ("pairs", "gained", "lost")] == [3, 1, 0]
    assert "shares 3 of its 4" in arm["caveats"][0]


def test_transitions_leave_out_answers_from_the_memory(command, results_file):
    moves = [(True, True), *[(True, False)] * 2, *[(False, True)] * 3, *[(False, False)] * 4]
    searched = [{"first_correct": first, "correct": last} for first, last in moves]
    [arm] = command("report", results_file("a.jsonl", [*searched, {"status": "remembered"}]), "--json")
    assert arm["transitions"] == {
        "right_to_right": 1,
        "right_to_wrong": 2,
        "wrong_to_right": 3,
        "wrong_to_wrong": 4,
    }


@pytest.mark.parametrize(
    ("other", "basis", "counts"),
    [({}, "paired", [(7, 1, 0), (8, 0, 1)]), ({"budget": 9}, "co-occurrence", [(7, 2, 1), (8, 0, 2)])],
)
def test_entries_are_paired_only_with_the_same_solver_without_memory(
    command, results_file, tmp_path, other, basis, counts
):
    bare = results_file("bare.jsonl", [WRONG, RIGHT, WRONG, RIGHT, UNGRADED, RIGHT], **other)
    verdicts = zip([RIGHT, RIGHT, WRONG, WRONG, WRONG, ERROR], [7, 7, 7, 8, 8, 8], strict=True)
    learning = results_file("with.jsonl", [v | recalling(id_) for v, id_ in verdicts], memory_mode="adaptive")
    _, arm = command("report", bare, learning, "--json", "--html", "page.html")
    assert [(entry["id"], entry["helped"], entry["harmed"]) for entry in arm["entries"]] == counts
    assert arm["entries_basis"] == basis
    assert ("Co-occurrence" in Page(tmp_path / "page.html").text) == (basis == "co-occurrence")


def test_the_key_and_met_problems_are_marked_in_every_format(command, results_file, tmp_path):
    file = results_file("a.jsonl", [{"used_key": True}, {"met_before": True}, {}])
    shown = command("report", file, "--html", "page.html", "--csv", "rows.csv")
    for text in (shown, Page(tmp_path / "page.html").text):
        assert "a [used the key, met before]" in text
        assert "upper bound" in text
    assert [row["used_key"] + row["met_before"] for row in rows(tmp_path / "rows.csv")] == ["10", "01", "00"]
    assert len(command("report", file, "--json")[0]["caveats"]) == 2


def test_text_stays_text_on_a_page_that_stands_alone(command, results_file, tmp_path):
    text = AWKWARD + "\x1b[2J"
    row = RIGHT | recalling(1, text) | {"question": text, "answer": text, "memory_size": 1}
    row["trace"] += [
        {"event": "dreamed", "of": text},
        {"event": "scored"},
        {"event": "adapted", "edits": [3]},
        {},
    ]
    secrets = {"memory": "/home/me/memory.db", "base_url": "http://me:secret@localhost/v1"}
    files = results_file("<b>$x^$.jsonl", [row], **secrets), results_file("b.jsonl", [ERROR, UNGRADED])
    shown = command("report", *files, "--html", "page.html")
    page = Page(tmp_path / "page.html")
    assert f"of: {AWKWARD}\\x1b[2J" in page.text
    assert not re.search("\x1b|secret|/home/me", page.text + shown)
    assert all(word in shown for word in AWKWARD.split())
    assert "script" not in dict(page.tags)
    assert all(link.startswith(("#", "data:")) for link in page.values("href") + page.values("src"))


def test_the_page_has_every_plot_and_every_trace(command, results_file, tmp_path, solved):
    stream = [{"correct": at % 3 > 0, "memory_size": at} for at in range(450)]
    command(
        "report", results_file("a.jsonl", stream), results_file("b.jsonl", stream[:9]), "--html", "page.html"
    )
    page = Page(tmp_path / "page.html")
    assert len(page.values("alt")) == 4
    assert page.text.count("Candidate 1") == 459
    assert solved["reply"].strip() in page.text
    assert sum("wrong" in names.split() for names in page.values("class")) == 150


def test_formulas_stay_text_in_a_spreadsheet(command, results_file, tmp_path):
    replies = ["=1+1", " @SUM(A1)", "-2+3", "+1", "-5", 'a,"b"\nc é']
    command("report", results_file("a.jsonl", [{"reply": reply} for reply in replies]), "--csv", "rows.csv")
    written = [row["reply"] for row in rows(tmp_path / "rows.csv")]
    assert written == ["'=1+1", "' @SUM(A1)", "'-2+3", "'+1", *replies[4:]]


@pytest.mark.parametrize("width", [30, 80])
def test_no_figure_is_cut_in_a_narrow_terminal(command, results_file, monkeypatch, width):
    monkeypatch.setattr(out, "_width", width)
    shown = command("report", results_file("a long name " * 5 + ".jsonl", [RIGHT, WRONG]))
    assert "9.5 to 90.5" in shown
    assert "…" not in shown


def test_joined_files_are_pointed_out(command, results_file):
    one, two = results_file("a.jsonl", [{}]), results_file("b.jsonl", [{}], budget=9)
    one.write_text(one.read_text() + two.read_text())
    assert "mixes" in command("report", one, "--json")[0]["caveats"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("missing.jsonl",), "Cannot read"),
        (("empty.jsonl",), "no results"),
        (("a.jsonl", "./a.jsonl"), "twice"),
        (("a.jsonl", "--csv", "a.jsonl"), "holds the results"),
        (("a.jsonl", "--csv", "b.jsonl"), "not an earlier report"),
        (("a.jsonl", "--csv", "page.html"), "same file"),
        (("a.jsonl", "--csv", "nowhere/rows.csv"), "Cannot write"),
    ],
)
def test_bad_input_changes_nothing(command, results_file, tmp_path, arguments, message):
    for name, content in {"a.jsonl": [UNGRADED], "b.jsonl": [{}], "empty.jsonl": []}.items():
        results_file(name, content)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(InputError, match=message):
        command("report", *arguments, "--html", "page.html")
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_only_the_page_needs_matplotlib(command, results_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    file = results_file("a.jsonl", [RIGHT])
    assert "100.0%" in command("report", file, "--csv", "rows.csv")
    with pytest.raises(InputError, match=r"\.\[report\]"):
        command("report", file, "--html", "page.html")


def labelled(*pairs, several=False):
    return [
        {"task": "label", "target": key, "answer": answer, "correct": key.lower() == answer}
        | ({"score": float(key == answer)} if several else {})
        for key, answer in pairs
    ]


@pytest.mark.parametrize("recorded", [["ham", "spam", "[red]eggs"], []])
def test_each_label_has_its_figures_and_confusions_are_ranked(command, results_file, tmp_path, recorded):
    pairs = [("spam", "[red]eggs"), *[("Spam", "ham")] * 2, ("spam", "spam"), ("ham", "ham"), ("ham", None)]
    file = results_file("a.jsonl", [*labelled(*pairs), labelled(("ham", None))[0] | ERROR], labels=recorded)
    [arm] = command("report", file, "--json")
    assert [tuple(each.values()) for each in arm["labels"]] == [
        ("spam", 4, 1, 1),
        ("ham", 2, 3, 1),
        ("[red]eggs", 0, 1, 0),
    ]
    assert [tuple(each.values()) for each in arm["confusions"]] == [
        ("spam", "ham", 2),
        ("spam", "[red]eggs", 1),
        ("ham", None, 1),
    ]
    for text in (command("report", file, "--html", "page.html"), Page(tmp_path / "page.html").text):
        assert "spam → [red]eggs" in text
        assert "1/4 = 25%" in text


@pytest.mark.parametrize(
    ("ordered", "confusions"),
    [(False, [("c", "d", 1)]), (True, [("a", "b", 1), ("b", "a", 1), ("c", "d", 1)])],
)
def test_several_labels_are_compared_as_they_were_graded(command, results_file, ordered, confusions):
    file = results_file("a.jsonl", labelled(("a,b,c", "b, a, d"), several=True), ordered=ordered)
    [arm] = command("report", file, "--json")
    assert [tuple(each.values()) for each in arm["confusions"]] == confusions


def test_partial_credit_is_averaged_over_graded_answers(command, results_file, tmp_path):
    file = results_file("a.jsonl", [RIGHT, WRONG | {"score": 0.5}, WRONG, ERROR, UNGRADED])
    scored, plain = command("report", file, results_file("b.jsonl", [RIGHT]), "--json")
    assert (scored["score"], plain["score"], plain["labels"]) == (0.5, None, [])
    assert "0.500 (" in command("report", file, "--csv", "a.csv")
    assert [row["score"] for row in rows(tmp_path / "a.csv")] == ["", "0.5", "", "", ""]
