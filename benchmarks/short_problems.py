"""Short problems from recurring families, and an exact checker that works their answers out.

python benchmarks/short_problems.py --count 200 --seed 1 > problems.jsonl
lampwright run problems.jsonl --check benchmarks/short_problems.py:check
"""

import argparse
import json
import random
import re
from operator import add, mul, sub

NAMES = ["Ana", "Ben", "Chloe", "Dev", "Elif", "Finn", "Gita", "Hugo"]
THINGS = ["apples", "coins", "stamps", "pens", "books", "shells"]
# For each wording: the operation, and the ranges of its two numbers.
FAMILIES = {
    "{name} has {a} {things} and buys {b} more. How many {things} does {name} have?": (add, (5, 30), (2, 9)),
    "{name} has {a} {things} and loses {b}. How many {things} are left?": (sub, (10, 25), (2, 9)),
    "{name} has {a} boxes with {b} {things} in each. How many {things} is that?": (mul, (2, 9), (2, 9)),
    "What is {a} + {b}?": (add, (11, 60), (3, 30)),
    "What is {a} - {b}?": (sub, (21, 60), (3, 20)),
    "What is {a} * {b}?": (mul, (3, 12), (3, 12)),
}


def generate(count: int, seed: int) -> list[dict[str, str]]:
    rng, problems = random.Random(seed), {}
    while len(problems) < count:
        wording, (operation, *ranges) = rng.choice(list(FAMILIES.items()))
        a, b = (rng.randint(*limits) for limits in ranges)
        question = wording.format(name=rng.choice(NAMES), things=rng.choice(THINGS), a=a, b=b)
        problems[question] = operation(a, b)
    return [{"question": question, "answer": str(answer)} for question, answer in problems.items()]


def check(question: str, answer: str) -> bool:
    for wording, (operation, *_) in FAMILIES.items():
        if re.fullmatch(re.sub(r"\\\{\w+\\\}", r"\\w+", re.escape(wording)), question):
            expected = operation(*map(int, re.findall(r"\d+", question)))
            return re.findall(r"-?\d+(?:\.\d+)?", answer.rpartition("=")[2]) == [str(expected)]
    raise ValueError("The question is from none of the families.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for problem in generate(arguments.count, arguments.seed):
        print(json.dumps(problem))
