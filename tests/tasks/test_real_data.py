"""Public benchmarks, and real replies with their labels."""

import json
from collections import Counter

import pytest

from lampwright.tasks.grading import grade
from lampwright.tasks.replies import Replies
from lampwright.tasks.sources import SourceOptions, open_source


@pytest.mark.parametrize(
    "name", ["dc_aime", "dc_equation_balancer", "dc_mmlu_pro", "gsm8k_samples", "math_samples_with_rewards"]
)
def test_verdicts_agree_with_the_labels(shared, name):
    path = shared(f"data/graded/{name}.jsonl")
    labels = {row["id"]: row["correct"] for row in map(json.loads, path.read_bytes().splitlines())}
    replies = Replies(str(path), SourceOptions())
    assert {
        item.problem.id: grade(item.problem, text, item.target).correct for item, text, _ in replies
    } == labels


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("gsm8k_test.jsonl", {"math": 1319}),
        ("gsm8k_train_1000.jsonl", {"math": 1000}),
        ("math500.jsonl", {"math": 497, "multiple-choice": 3}),
        ("aime_2024.jsonl", {"math": 30}),
        ("aime_2025.jsonl", {"math": 30}),
        ("aime_2020_2024.jsonl", {"math": 133}),
        ("amc23.jsonl", {"math": 40}),
        ("game_of_24.jsonl", {"game-of-24": 100}),
        ("equation_balancer.jsonl", {"equation-balancer": 250}),
        ("mmlu_pro_engineering.jsonl", {"multiple-choice": 250}),
        ("mmlu_pro_physics.jsonl", {"multiple-choice": 250}),
        ("save_to_disk/AIME_2025", {"math": 30}),
    ],
)
def test_benchmarks_read_with_no_options(shared, name, kinds):
    items = list(open_source(str(shared(f"data/benchmarks/{name}"))))
    assert Counter(item.problem.task for item in items) == kinds
    assert all((item.target is None) == ("game-of-24" in kinds) for item in items)


@pytest.mark.parametrize(("name", "worked"), [("math500", "solution"), ("gsm8k_test", "answer")])
def test_published_solutions_are_right(shared, name, worked):
    path = shared(f"data/benchmarks/{name}.jsonl")
    solutions = (json.loads(line)[worked] for line in path.read_bytes().splitlines())
    for item, solution in zip(open_source(str(path)), solutions, strict=True):
        assert grade(item.problem, solution, item.target).correct, item.problem.id


def test_reported_cases_get_their_verdicts_from_the_command(cli, shared):
    path = shared("cases/grading.jsonl")
    expected = [json.loads(line)["expected"] for line in path.read_bytes().splitlines()]
    assert [record["correct"] for record in cli("grade", path, "--json").records] == expected
