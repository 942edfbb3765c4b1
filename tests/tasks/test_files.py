"""Every format, and every way of saving it, gives the same problems."""

import csv
import datetime
import io
import json
import os
import threading
import tracemalloc

import openpyxl
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import ipc, parquet

from lampwright.config import read_config, task_settings
from lampwright.tasks.errors import InputError
from lampwright.tasks.options import DecimalMark
from lampwright.tasks.replies import Replies
from lampwright.tasks.sources import SourceOptions, open_source

ROWS = [("José pays €3, twice; how much?", "6"), ('Write "seven"\nin three digits.', "007"), ("7 - 7?", "0")]
RECORDS = [{"question": question, "answer": answer} for question, answer in ROWS]
JSONL = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def table(separator=",", rows=ROWS):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows([("Question", "ANSWER"), *rows])
    return text.getvalue()


def read(path, **options):
    return [(item.problem.question, item.target) for item in open_source(str(path), SourceOptions(**options))]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="problems.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


TEXTS = {
    "commas": table(),
    "semicolons": table(";"),
    "tabs": table("\t"),
    "separator hint": "sep=|\n" + table("|"),
    "title": "Questions\nWeek 3, term 1\n\n" + table(),
    "empty rows": table().replace("6\n", "6\n,\n\n") + ",\n",
    "joined tables": table(rows=ROWS[:1]) + "\ufeff" + table(rows=ROWS[1:]),
    "fenced": f"```csv\n{table()}```\n",
    "json lines": "\n" + JSONL + "\n",
    "json list": json.dumps(RECORDS, indent=2),
    "json wrapper": json.dumps({"version": 2, "data": RECORDS}),
    "json by id": json.dumps(dict(zip("abc", RECORDS, strict=True))),
    "json columns": json.dumps({name: [record[name] for record in RECORDS] for name in RECORDS[0]}),
    "data frame": json.dumps({name: dict(enumerate(r[name] for r in RECORDS)) for name in RECORDS[0]}),
}


@pytest.mark.parametrize("name", ["problems.csv", "problems.jsonl", "problems.txt"])
@pytest.mark.parametrize("form", TEXTS)
def test_content_decides_the_format(saved, form, name):
    assert read(saved(TEXTS[form], name)) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", [table(";"), JSONL], ids=["csv", "jsonl"])
def test_encodings_and_line_endings(saved, text, encoding):
    for ending in ("\r\n", "\r"):
        assert read(saved(text.replace("\n", ending).encode(encoding))) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
@pytest.mark.parametrize("question", ["José pays €3?", "£5 – £3 = “?”", "½ + ¼?", "é?"])
def test_the_only_accent_may_come_late(saved, question, encoding):
    rows = [("Add 2 and 2. " * 20 + "Well?", "4")] * 400 + [(question, "2")]
    assert read(saved(table(rows=rows).encode(encoding))) == rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_config_and_its_files_may_have_any_encoding(saved, encoding):
    saved("Réponds\r\nen €.".encode(encoding), "instructions.txt")
    config = saved(
        'instructions = "@instructions.txt"\r\nlabels = ["café", "thé"]'.encode(encoding), "task.toml"
    )
    settings = task_settings(read_config(config))
    assert (settings.instructions, settings.labels) == ("Réponds\nen €.", ("café", "thé"))


def test_what_was_skipped_or_assumed_is_noted(saved):
    source = open_source(str(saved(("Week 3\n" + table() + "2 + 2?,\n").encode("cp1252"))))
    assert source.total == 4
    for remark in ("Windows-1252", "line 2 is the header", "1 of the 4 rows"):
        assert any(remark in note for note in source.notes), remark


def test_plain_text_and_a_single_column(saved):
    lines = ["[0, 1] is an interval, how long?", "Question, if you will: what is 2 + 2?"]
    expected = [(line, None) for line in lines]
    assert read(saved("\n\n".join(lines), "problems.txt")) == expected
    assert read(saved("\n".join(["Problem", *lines]))) == expected


def test_a_table_without_a_header(saved):
    path = saved("1 + 1?;2\n2 + 2?;4\n")
    with pytest.raises(InputError, match=r"line 1: Found '1 \+ 1\?', '2', but no question column"):
        read(path)
    assert read(path, question_column="1", answer_column="2") == [("1 + 1?", "2"), ("2 + 2?", "4")]


@pytest.mark.parametrize(
    ("separator", "answers", "decimal", "targets"),
    [
        (";", ["2,5", "1.234,5", "1.234", "-0,5 kg"], None, ["2.5", "1234.5", "1234", "-0.5 kg"]),
        (";", ["2.5", "1,234"], None, ["2.5", "1,234"]),
        (";", ["1,234"], "comma", ["1.234"]),
        (",", ["1,234", "2.5", "3,5"], None, ["1,234", "2.5", "3,5"]),
        (";", ["1,234"], None, None),
        (";", ["2,5", "2.5"], None, None),
        (",", ["3,5"], None, None),
    ],
)
def test_decimal_commas(saved, separator, answers, decimal, targets):
    path = saved(table(separator, [("How much?", answer) for answer in answers]))
    if targets is None:
        with pytest.raises(InputError, match=r"line 2: .*--decimal"):
            read(path)
    else:
        assert [target for _, target in read(path, decimal=decimal and DecimalMark(decimal))] == targets


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no problems"),
        ("question,answer\n", "has no problems"),
        ("question,answer\nok,1\n,2\n", "line 3: The problem is empty"),
        ("question,answer\nok,#REF!\n", "line 2: .*spreadsheet error #REF!"),
        ("question,answer\nAdd 1, 2,3\n", "line 2: The row has 3 cells and the header 2"),
        ('question,answer\nok,1\n"open,2\nok,3\n', "line 3: A quote is not closed"),
        (JSONL + '{"question": "cut\n' + JSONL, "line 4: The record is not valid JSON"),
        (JSONL + '{"answer": 1}\n', "line 4: Found 'answer', but no question column"),
        (JSONL + "7\n", "line 4: A record must be a JSON object"),
        ('[{"question": "a"}', "a comma or ] must follow"),
        ('{"question": ' + "[" * 5000, "nested too deeply"),
        ('{"question": {"en": "a"}}', "holds nested data"),
        (json.dumps({"train": RECORDS, "test": RECORDS}), "several lists of records: train, test"),
        (json.dumps({"question": "x" * 100_001}), "line 1: .* the limit is 100,000"),
        ("question\né?\n".encode() + b"caf\xe9\n", "line 3: The text is damaged, or mixes encodings"),
        (b"\x89PNG\0\0\0", "not text"),
        (b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
        (b"PAR1 and no more", "damaged or incomplete"),
        (b"PK\x03\x04 and no more", "not a readable .xlsx"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_file_is_refused_when_it_is_opened(saved, content, message):
    with pytest.raises(InputError, match=f"problems.csv.*{message}"):
        open_source(str(saved(content)), SourceOptions(limit=1))


@pytest.mark.parametrize("row", ['{"question": "a", "notes": "%s"}\n', "question,notes\na,%s\n"])
def test_the_row_limit(saved, row):
    with pytest.raises(InputError, match="limit of 10 MB"):
        read(saved(row % ("x" * 10_000_001)))


def test_a_json_document_may_be_larger_than_a_row(saved):
    records = [{"question": f"Problem {number}", "notes": "x" * 100_000} for number in range(220)]
    assert len(read(saved(json.dumps({"data": records, "version": 1})))) == 220


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    path = tmp_path / "misnamed.csv"
    values = [7, 0.25, 0.1 + 0.2, 0, datetime.time(4, 30)]
    book = workbook(
        path,
        About=[["Made by Ann"]],
        Week=[["Title"], [], ["Problem", "Answer"], *[["?", v] for v in values]],
    )
    book["Week"]["B4"].number_format, book["Week"]["B5"].number_format = "000", "0%"
    book.save(path)
    assert [target for _, target in read(path)] == ["007", "25%", "0.3", "0", "4:30"]


@pytest.mark.parametrize(
    ("value", "cause"),
    [(datetime.date(2025, 1, 2), "is the date"), ("=1+1", "never computed"), ("#DIV/0!", "error")],
)
def test_a_cell_that_lost_its_value(tmp_path, value, cause):
    workbook(tmp_path / "a.xlsx", Week=[["question", "answer", "note"], ["a", 1, value], ["b", value]])
    with pytest.raises(InputError, match=f"sheet Week, row 3: .*{cause}"):
        read(tmp_path / "a.xlsx")


def test_several_sheets_of_problems_need_a_choice(tmp_path):
    workbook(tmp_path / "a.xlsx", One=[["question"], ["a"]], Two=[["question", "answer"], *ROWS])
    with pytest.raises(InputError, match=r"One, Two\. Choose with --sheet"):
        read(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx", sheet="Two") == ROWS


def test_parquet_and_a_datasets_folder(tmp_path):
    data = pyarrow.Table.from_pylist(RECORDS)
    parquet.write_table(data, tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == ROWS
    (tmp_path / "dataset_dict.json").write_text('{"splits": ["train", "test"]}')
    for split, rows in (("train", data.slice(2)), ("test", data)):
        (folder := tmp_path / split).mkdir()
        (folder / "state.json").write_text('{"_data_files": [{"filename": "data-0.arrow"}]}')
        for name in ("data-0.arrow", "cache-0.arrow"):
            with ipc.new_stream(folder / name, data.schema) as stream:
                stream.write_table(rows)
    assert read(tmp_path) == ROWS
    assert read(tmp_path / "train") == ROWS[2:]


@pytest.mark.parametrize("name", ["", "gone.csv", "~no-such-user/a.csv", "x" * 5000], ids=len)
def test_a_name_that_leads_nowhere(name):
    for opener in (open_source, Replies):
        with pytest.raises(InputError, match="There is no file"):
            opener(name, SourceOptions())


def test_a_folder_is_read_in_natural_order(saved, tmp_path):
    saved(table(rows=ROWS[1:]), "week10.csv")
    saved(json.dumps(RECORDS[0]), "week2.json")
    saved("Not a problem.", "README.txt")
    assert read(tmp_path) == ROWS


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_twice_from_a_copy(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[JSONL.encode()], daemon=True).start()
    assert read(pipe) == ROWS


@pytest.mark.parametrize("form", ["lines", "list", "csv"])
def test_memory_does_not_grow_with_the_rows(saved, form):
    def peak(count):
        rows = [json.dumps({"id": f"p{n}", "question": f"Add {n} to {'x' * 200}"}) for n in range(count)]
        text = {
            "lines": "\n".join(rows),
            "list": "[" + ",\n".join(rows) + "]",
            "csv": table(rows=[(row, 1) for row in rows]),
        }
        path = saved(text[form])
        tracemalloc.start()
        try:
            assert sum(1 for _ in open_source(str(path))) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(100) + 50_000 > peak(1_500)


CELL = st.text(st.sampled_from('ab7 é€,;"\t\n|'), max_size=12).map(lambda text: f"x{text}y")


@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_any_table_comes_back_as_it_was_written(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(table(separator, rows).encode())
    assert read(path) == rows
