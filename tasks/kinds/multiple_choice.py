"""A question with lettered options."""

from lampwright.tasks.answers.choices import chosen_letter, options_in
from lampwright.tasks.answers.compare import Comparison, compare
from lampwright.tasks.answers.extraction import extract_choice, options_of
from lampwright.tasks.kinds.base import TaskKind
from lampwright.tasks.problem import Problem


class MultipleChoice(TaskKind):
    name = "multiple-choice"
    instructions = (
        r"Think step by step, then choose exactly one option. End with that option's letter in \boxed{}."
    )

    def detect(self, question: str) -> bool:
        return bool(options_in(question))

    def extract(self, problem: Problem, reply: str, *, finished: bool = True) -> str | None:
        return extract_choice(problem.question, reply, finished)

    def compare(self, problem: Problem, answer: str, target: str) -> Comparison:
        options = options_of(problem.question)
        given, expected = chosen_letter(answer, options), chosen_letter(target, options)
        if given and expected:
            # Published sets sometimes list one option twice.
            if options.get(given, given) == options.get(expected, expected):
                return Comparison(True, f"is option {given}, as the target is")
            return Comparison(False, f"is option {given}, and the target is option {expected}")
        return compare(options.get(given or "", answer), options.get(expected or "", target))
