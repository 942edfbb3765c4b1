"""Random histories over three tasks, against a simple model of what each may answer alone and show.

The tasks have the same questions. Each answer names its task and is used once, so it can be traced.
"""

import re
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from support.desk import Desk

TASKS = st.sampled_from(["alpha", "beta", "gamma"])
QUESTIONS = st.sampled_from([f"What is the office code for {town}?" for town in ("Oslo", "Bergen")])
NAMED = {"alpha", "beta"}
ANSWER = re.compile(r"(?:alpha|beta|gamma)x\d+x")


@dataclass
class Sheet:
    """Each answer that is stored, with its question, the edition that it was taught under, and by whom."""

    answers: dict = field(default_factory=dict)

    def given_by(self, who, question, edition=None):
        found = (
            a for a, (q, e, w) in self.answers.items() if (q, w) == (question, who) and edition in (None, e)
        )
        return list(found)

    def forget(self, *answers):
        self.answers = {answer: facts for answer, facts in self.answers.items() if answer not in answers}


class Histories(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.desk = self.stack.enter_context(Desk(Path(self.stack.enter_context(TemporaryDirectory()))))
        self.desk.reply = "unsure"
        self.editions = dict.fromkeys(["alpha", "beta", "gamma"], 0)
        self.sheets, self.numbers, self.last_change = {}, count(), None

    def teardown(self):
        self.stack.close()

    def settings_of(self, task):
        instructions = f"Answer for the {task} team, edition {self.editions[task]}."
        return {"task": "text", "instructions": instructions, "cheatsheet": task if task in NAMED else None}

    def sheet(self, task):
        return self.sheets.setdefault(task if task in NAMED else (task, self.editions[task]), Sheet())

    def fresh(self, task):
        return f"{task}x{next(self.numbers)}x"

    def latest_change(self):
        with self.desk.solver() as solver:
            return next((change.id for change in solver.agent.memory.history()), None)

    def undoably(self, action):
        """Runs an action, after which the model is updated. `undo` can then go back to before both."""
        sheets, before = deepcopy(self.sheets), self.latest_change()
        outcome = action()
        self.last_change = (change, sheets) if (change := self.latest_change()) != before else None
        return outcome

    @initialize(question=QUESTIONS)
    def begin(self, question):
        for task in self.editions:
            self.learn(task, question)

    @rule(task=TASKS, question=QUESTIONS)
    def learn(self, task, question):
        key, edition = self.fresh(task), self.editions[task]
        rows = [{"question": question, "answer": key}]
        learned = self.undoably(lambda: self.desk.learn(rows, **self.settings_of(task)))
        sheet = self.sheet(task)
        assert bool(learned.overruled) == bool(sheet.given_by("user", question))
        if not learned.overruled:
            sheet.forget(
                *sheet.given_by("key", question, edition), *sheet.given_by("import", question, edition)
            )
            sheet.answers[key] = (question, edition, "key")

    @rule(task=TASKS, question=QUESTIONS)
    def solve(self, task, question):
        self.checked_result(task, question)

    def checked_result(self, task, question):
        result = self.desk.solve(question, solver="direct", **self.settings_of(task))
        sheet, edition, self.last_change = self.sheet(task), self.editions[task], None
        alone = sheet.given_by("user", question, edition) or sheet.given_by("key", question, edition)
        assert [result.answer] == alone if alone else result.evidence not in ("user", "answer-key")
        assert set(ANSWER.findall(f"{self.desk.shown} {result.answer}")) <= sheet.answers.keys()
        return result

    @rule(task=TASKS, question=QUESTIONS)
    def correct(self, task, question):
        result, answer, edition = self.checked_result(task, question), self.fresh(task), self.editions[task]
        self.undoably(lambda: self.desk.feedback(result, answer=answer))
        sheet = self.sheet(task)
        sheet.forget(*(a for a, (q, e, _) in sheet.answers.items() if (q, e) == (question, edition)))
        sheet.answers[answer] = (question, edition, "user")

    @rule(task=TASKS, question=QUESTIONS)
    def import_(self, task, question):
        answer = self.fresh(task)
        theirs, file = (self.desk.folder / f"{answer}.{suffix}" for suffix in ("db", "jsonl"))
        self.desk.learn([{"question": question, "answer": answer}], memory=theirs, **self.settings_of(task))
        self.desk.memory("export", file, memory=theirs)
        if self.undoably(lambda: self.desk.memory("import_", file)).entries:
            self.sheet(task).answers[answer] = (question, self.editions[task], "import")

    @rule(task=TASKS, is_for_good=st.booleans())
    def remove_or_erase(self, task, is_for_good):
        for answer in list(self.sheet(task).answers)[-1:]:
            if is_for_good:
                erased = self.desk.memory("erase", answer)
                assert not any(
                    answer.encode() in file.read_bytes() for file in self.desk.folder.glob("m.db*")
                )
                gone, self.last_change = (
                    ANSWER.findall(" ".join(entry.reply for entry in erased.entries)),
                    None,
                )
            else:
                [entry] = (each for each in self.desk.memory("list", "example") if answer in each.reply)
                self.undoably(lambda entry=entry: self.desk.memory("remove", entry))
                gone = [answer]
            assert answer in gone
            self.sheet(task).forget(*gone)

    @precondition(lambda self: self.last_change)
    @rule()
    def undo(self):
        (change, self.sheets), self.last_change = self.last_change, None
        self.desk.memory("undo", change)

    @rule(task=TASKS)
    def edit_the_definition(self, task):
        self.editions[task] = 1 - self.editions[task]

    @invariant()
    def the_memory_has_what_the_model_has(self):
        with self.desk.solver() as solver:
            stored = set(ANSWER.findall(" ".join(entry.reply for entry in solver.memory.list("example"))))
            assert solver.agent.memory.check() == []
        assert stored == {answer for sheet in self.sheets.values() for answer in sheet.answers}


TestHistories = Histories.TestCase
TestHistories.settings = settings(
    max_examples=10, stateful_step_count=25, suppress_health_check=list(HealthCheck)
)
