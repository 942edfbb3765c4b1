"""A user's script against the first release: every command, with its options, and what it reads of each."""

import shlex
import shutil
from pathlib import Path

from openpyxl import Workbook
from released import scripted as s
from released.commands import lampwright
from released.recordings import ANYTHING
from released.seeded import write_problems

TINY = "--model countdown-tiny"
SERVED = "--model fake --base-url {url}"
SCRIPT = f"""
tasks show samples --limit 2
tasks show game-of-24 --limit 1 --seed 3
tasks show equation-balancer --limit 1
tasks show countdown --limit 1 --task countdown
tasks show book.xlsx --sheet Second --question-column Asked --answer-column Key --task math
tasks show prices.csv --decimal comma
tasks show prices.csv --decimal point
tasks show options.jsonl --answer-is index0 --task multiple-choice
tasks show options.jsonl --answer-is index1
tasks show options.jsonl --answer-is text
solve "Make 24 from 2 3 9" {TINY} --memory-mode off --target 24 --task countdown \
    --device cpu --precision float32
solve "Make 24 from 2 3 9" {TINY} --config settings.toml --set lamp.rate=0.1 --lamp-variant paper --seed 2
solve "{s.PRIMES.question}" {SERVED} --check checker.py:check --reward checker --budget 8 --memory-mode empty
run words.jsonl {SERVED} --solver direct --reward rules --max-tokens 64 --out words-results.jsonl --show \
    --learn-from-key --curator-model fake --curator-base-url {{url}} --memory mine.db --batch-size 2
run words.jsonl {SERVED} --solver direct --limit 1 --freeze-memory --memory mine.db
compare words.jsonl {SERVED} --memory-mode off --arm solver=direct --arm "budget=8 reward=oracle" --out arms
compare countdown {TINY} --memory-mode off --limit 1 --vary budget=1,2 --out varied --show
report arms --html report.html --csv report.csv
report words-results.jsonl
grade replies.csv --reply-column said --question-column asked --answer-column key
grade primes.jsonl --check checker.py:check --limit 2
memory add "Mind the units."
memory add "Draw a picture."
memory edit 1 "Convert the units first."
memory remove 2
memory list --kind note --kind skill --limit 5
memory show 1
memory search units --kind note --limit 1
memory history --limit 2
memory history 3
memory undo
memory undo 3
memory stats
memory check
memory export notes.md
memory import notes.md --memory other.db --dry-run
memory import notes.md --memory other.db
memory list --memory other.db
"""
FILES = {
    "settings.toml": 'budget = 4\nmemory-mode = "off"\n[lamp]\ngate = 0.5\n',
    "prices.csv": 'question,answer\nWhat does it cost?,"1,250"\n',
    "options.jsonl": '{"question": "Which is prime?", "choices": ["4", "9", "2", "6"], "answer": 2}\n',
    "replies.csv": "asked,said,key\nWhat is 1 / 2?,\\boxed{0.5},1/2\nWhat is 2 + 2?,The answer is 5.,4\n",
    "primes.jsonl": "".join(
        f'{{"question": "{s.PRIMES.question}", "reply": "The answer is {pair}."}}\n'
        for pair in ("5 + 23", "9 + 19", "11 + 17")
    ),
}
# A script can rely on these fields' values. The others must exist, but costs, times and wording may change.
STABLE = {"id", "position", "question", "task", "target", "answer", "correct", "error", "used_key", "format"}
STABLE |= {"total", "graded", "errors", "accuracy", "label", "kind", "text", "cue", "ok"}


def run_script(url):
    """Runs in the current folder, and gives each command with the records that it printed."""
    _make_files()
    for line in SCRIPT.strip().splitlines():
        records = lampwright(*shlex.split(line.format(url=url)), "--json").records
        yield {"command": " ".join(line.split()), "printed": records}


def outline(record):
    """What a script may expect of this record in a later release."""
    return {name: value if name in STABLE else ANYTHING for name, value in record.items()}


def _make_files():
    for name, text in FILES.items():
        Path(name).write_text(text)
    shutil.copy(Path(__file__).with_name("checker.py"), "checker.py")
    write_problems(Path("words.jsonl"), [s.APPLES, s.PEARS, s.REFUSED])
    book = Workbook()
    book.active.append(["Nothing here"])
    second = book.create_sheet("Second")
    second.append(["Asked", "Key"])
    second.append(["What is 2 + 2?", 4])
    book.save("book.xlsx")
