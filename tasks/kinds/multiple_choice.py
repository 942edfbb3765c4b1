"""A question with lettered options."""

from lampwright.tasks.answers.choices import compare_choices, options_in
from lampwright.tasks.answers.compare import Comparison, accepted_answers
from lampwright.tasks.answers.extraction import extract_choice
from lampwright.tasks.kinds.base import ANSWER_ONLY, TaskKind
from lampwright.tasks.problem import Problem


class MultipleChoice(TaskKind):
    name = "multiple-choice"
    instructions = (
        r"Think step by step, then choose exactly one option. End with that option's letter in \boxed{}."
    )
    answer_form = r"End with the letter of your choice in \boxed{}."
    accepted = staticmethod(accepted_answers)

    def instruct(self, problem: Problem, *, steps: bool = True) -> str:
        if not problem.spec.multi_label:
            return super().instruct(problem, steps=steps)
        rules = r"End with the letter of every right option, separated by commas, in one \boxed{}."
        if not steps:
            return f"{rules} {ANSWER_ONLY}"
        return rules if problem.spec.instructions else f"Think step by step. {rules}"

    def detect(self, question: str) -> bool:
        return bool(options_in(question))

    def extract(self, problem: Problem, reply: str, *, finished: bool = True) -> str | None:
        return extract_choice(problem.question, reply, finished)

    def compare(self, problem: Problem, answer: str, target: str) -> Comparison:
        return compare_choices(answer, target, problem.question)
