"""Other tools' cheatsheets."""

import json

import pytest

from lampwright.memory.exchange import import_memory
from lampwright.memory.exchange.placeholders import is_placeholder
from lampwright.memory.records import Evidence, Kind
from lampwright.tasks.errors import InputError

from ..store.helpers import texts


@pytest.fixture
def imported(tmp_path, memory):
    def import_(content, **options):
        (tmp_path / "file").write_text(content)
        return import_memory(memory, tmp_path / "file", **options)

    return import_


def item(description, example="An example."):
    return f"<memory_item>\n<description>\n{description}\n</description>\n<example>\n{example}\n</example>\n"


@pytest.mark.parametrize(
    "text",
    [
        "[Previous content preserved]",
        "[...]",
        "...",
        "…",
        "(empty)",
        "- *[Rest of the cheatsheet remains the same...]*",
        "[Previous memory items about Triangles and Lists remain unchanged...]",
        "[All previous strategies]",
        "(Existing entries kept as is)",
        "<!-- unchanged -->",
        "# ... rest of the content omitted for brevity ...",
        "All other sections remain unchanged.",
        "[Insert strategy here]",
        "[...]\n\n[Previous sections preserved as is]",
    ],
)
def test_placeholders(text):
    assert is_placeholder(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[1, 2, ...]",
        "[a, b]",
        "[]",
        "---",
        "(Area is preserved under rotation)",
        "The remaining terms are unchanged.",
        "Other entries remain unchanged when a row is scaled.",
        "Use the previous example to check the pattern.",
        "Check the units.\n[...]",
    ],
)
def test_lessons_that_look_like_placeholders(text):
    assert not is_placeholder(text)


def test_a_malformed_sheet(memory, imported):
    report = imported(
        "Sure, here is the new version of the cheatsheet that you asked for.\n<cheatsheet>\nVersion: 3.0\n"
        "[Previous content preserved]\nSOLUTIONS AND SNIPPETS\n"
        + item("Never closed.", "```python\n# a comment\n...\n```")
        + "** Count: 3\nGENERAL STRATEGIES\n"
        + item("Counted outside.", "Half of it stays here.\n[...]")
        + "</memory_item>\n** Count: 2 **\n"
        + item("Only a title:", "[Previous example preserved]")
        + "</memory_item>\n## Heuristics\n- Work backwards from the goal when it is known.\n"
        "<memory_item><description>On one line.</description></memory_item>\n"
        "</cheatsheet>\nI hope that this helps you with the next problem.",
        trust=True,
    )
    assert [(entry.text, entry.helped) for entry in memory.entries()] == [
        ("Never closed.\n\n```python\n# a comment\n...\n```", 3),
        ("Counted outside.\n\nHalf of it stays here.", 2),
        ("- Work backwards from the goal when it is known.", 0),
        ("On one line.", 0),
    ]
    assert report.skipped == {"placeholder": 3}


def test_cut_off_and_overlong_items_are_reported(memory, imported):
    report = imported(item("Whole.") + item("x" * 20_000) + "<memory_item>\n<description>\nThe area is 2 *")
    assert texts(memory) == ["Whole.\n\nAn example."]
    assert report.summary.endswith("Left out: 1 overlong item, 1 cut-off item.")


def test_a_results_log_recovers_lost_items_and_leaves_the_key_behind(memory, imported):
    sheets = [item("Circles: first try.") + item("Lists: sort."), item("Circles: improved.") + "[...]"]
    rows = [
        {"input": f"Question #1:\nWhat is {n}?", "target": "THE-KEY", "steps": [{"target": "THE-KEY"}]}
        | {"final_output": "It is 9.", "final_answer": "9", "final_cheatsheet": sheet}
        for n, sheet in enumerate(sheets)
    ]
    imported("\n".join(map(json.dumps, rows)))
    assert [text.split("\n")[0] for text in texts(memory)] == ["Circles: improved.", "Lists: sort."]
    assert [(e.question, e.answer, e.evidence) for e in memory.episodes()] == [
        (f"What is {n}?", "9", Evidence.NONE) for n in range(2)
    ]
    memory.close()
    assert b"THE-KEY" not in memory.path.read_bytes()


LOG_ROW = {"raw_input": "2 + 2?", "target": "4", "final_cheatsheet": item("Add.")}


@pytest.mark.parametrize(
    "content",
    [
        json.dumps([LOG_ROW]),
        json.dumps(LOG_ROW, indent=2),
        f"// a comment\n{json.dumps(LOG_ROW)}",
        f"{','.join(LOG_ROW)}\n{','.join(LOG_ROW.values())}",
    ],
    ids=["array", "indented", "commented", "table"],
)
def test_a_log_in_another_form_is_not_mistaken_for_a_sheet(imported, content):
    with pytest.raises(InputError, match="not JSONL"):
        imported(content)


def test_a_log_row_without_a_reply_is_reported(imported):
    assert imported(json.dumps(LOG_ROW)).skipped == {"incomplete row": 1}


def test_a_sheet_of_retrieved_solutions_gives_episodes(memory, imported):
    imported(
        "### PREVIOUS SOLUTIONS (START)\nA preamble.\n#### Previous Input #1 (Similarity: 0.2):\n\n2 + 2?\n"
        "#### Model Solution to Previous Input  #1:\n<answer>\n4\n</answer>\n---\n---\n\n"
        "#### PREVIOUS SOLUTIONS (END)"
    )
    assert [(e.question, e.reply, e.answer) for e in memory.episodes()] == [
        ("2 + 2?", "<answer>\n4\n</answer>", "4")
    ]


def test_a_playbook(memory, imported):
    imported(
        "## STRATEGIES\n[str-00001] helpful=5 harmful=1 :: Two\nlines.\n```\n## not a heading\n```\n"
        "[str-00002] [...]\n\n## COMMON MISTAKES\n- [mis-00003] Forgetting the units.\n## OTHERS\n",
        trust=True,
    )
    assert [(e.kind, e.text, e.helped, e.harmed) for e in memory.entries()] == [
        (Kind.STRATEGY, "Two\nlines.\n```\n## not a heading\n```", 5, 1),
        (Kind.PITFALL, "Forgetting the units.", 0, 0),
    ]


def test_every_published_sheet_gives_the_items_that_it_opens(shared, open_memory):
    folder = shared("data/cheatsheets")
    for sheet in map(json.loads, (folder / "index.jsonl").read_text().splitlines()):
        memory = open_memory(sheet["file"])
        report = import_memory(memory, folder / sheet["file"])
        assert report.entries == sheet["items_opened"], sheet["file"]
        assert report.episodes == (0 if sheet["items_opened"] else 3)
        assert bool(report.skipped) == sheet["has_placeholder"]
        for leftover in (
            "[Previous",
            "[Rest of",
            "[...]",
            "Count:",
            "<example>",
            "memory_item",
            "GENERAL META",
        ):
            assert leftover not in "".join(texts(memory))


def test_the_published_playbook_and_log(shared, memory):
    playbook = import_memory(memory, shared("data/cheatsheets/ace_appworld_online_playbook.txt"))
    assert (playbook.entries, playbook.duplicates, playbook.skipped) == (337, 22, {})  # 22 repeat exactly
    log = import_memory(memory, shared("data/cheatsheets/dc_results_sample.jsonl"))
    assert log.entries == 13  # distinct titles over the five sheets
    assert [episode.answer for episode in memory.episodes()] == ["90", "59", "504", "26", "2"]
