"""Skills learned from programs that real models wrote."""

import json
from collections import defaultdict

import pytest

from lampwright.memory.templates import answers_in, bind_skill, learn_skill, shape
from lampwright.tasks.grading import checker_for
from lampwright.tasks.problem import Problem
from lampwright.tasks.sandbox import split_at_program

pytestmark = pytest.mark.slow


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def is_right(question, reply):
    problem = Problem("logged", question, "equation-balancer")
    return bool(checker_for(problem)(problem, reply).correct)


def passes_for(question):
    return lambda output: any(
        is_right(question, f"<answer>{each}</answer>") for each in answers_in(output or "")
    )


def test_a_few_replies_solve_the_whole_equation_stream(shared, run):
    stream = [
        row for row in rows(shared("data/graded/dc_equation_balancer.jsonl")) if row["model"] == "gpt-4o"
    ]
    skills = defaultdict(list)
    right = replies = 0
    for row in stream:
        question, passes = row["question"], passes_for(row["question"])
        programs = (bind_skill(skill, question) for skill in skills[shape(question)])
        if any(program and passes(run(program)) for program in programs):
            right += 1
            continue
        replies += 1
        right += is_right(question, row["reply"])
        if (program := split_at_program(row["reply"])[0]) and (
            skill := learn_skill(question, program, run, passes)
        ):
            skills[skill.cue].append(skill)
    print(f"{right} of {len(stream)} right, {replies} replies, {sum(map(len, skills.values()))} skills")
    assert len(stream) == 250
    assert right >= 248
    assert replies <= 15


def test_every_working_equation_program_has_all_its_values_lifted(shared, run):
    logged = [row for row in rows(shared("data/programs.jsonl")) if row["task"] == "MathEquationBalancer"]
    working = [row for row in logged if passes_for(row["question"])(run(row["code"]))]
    assert len(working) >= 27
    for row in working:
        skill = learn_skill(row["question"], row["code"], run, passes_for(row["question"]))
        numbers = [31, 37, 41, 43, 47][: row["question"].count("?") + 1]
        other = f"{' ? '.join(map(str, numbers))} = {numbers[0] - sum(numbers[1:])}"
        assert passes_for(other)(run(bind_skill(skill, other))), row["id"]
