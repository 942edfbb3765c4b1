import pytest
from support.agents import Script, boxed, served
from support.fake_server import Reply

QUESTION = "What is half of one?"


@pytest.mark.parametrize(
    ("answers", "winner", "calls"),
    [
        (["0.5", "1/2", r"\frac{2}{4}", "0.50", "9"], "0.5", 4),
        (["3", "0.5", "1/2", "4", "0.5", "0.5", "9"], "0.5", 6),
        (["1", "2", "3", "4", "5", "6", "6", "9"], "6", 7),
    ],
)
def test_self_consistency_votes_over_equivalent_answers_until_it_is_settled(answers, winner, calls):
    with served(
        Script(boxed(*answers)), solver="self-consistency", budget=7, reward="rules", memory_mode="off"
    ) as driver:
        result = driver.solve(QUESTION)
    assert (result.answer, result.model_calls) == (winner, calls)


@pytest.mark.parametrize(("weighted", "winner"), [(False, "1"), (True, "2")])
def test_best_of_n_takes_the_best_reward_or_the_best_sum(weighted, winner):
    def verdict(prompt):
        return Reply("True", logprobs={"True": 0.0 if "boxed{1}" in prompt else -1.0, "False": -1.0})

    weights = dict.fromkeys(
        ["bias", "slip", "agreeing", "disagreeing", "calculation", "understanding", "completeness"], 0
    )
    settings = {"calibration": weights | {"correctness": 1}, "accept": 1, "memory_mode": "off"}
    with served(Script(boxed(2, 1, 2), verdict=verdict), weighted=weighted, **settings) as driver:
        assert driver.solve(QUESTION).answer == winner


def test_a_users_checker_is_an_exact_reward_without_a_key(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def even(question, answer):\n    print('noise')\n    return int(answer) % 2 == 0\n"
    )
    with served(
        Script(boxed(3, 5, 8, "x")), check=f"{tmp_path}/mine.py:even", budget=5, memory_mode="off"
    ) as driver:
        result = driver.solve("Name an even number.")
        assert (result.answer, result.correct, result.status, result.model_calls) == ("8", True, "checked", 3)
        broken = driver.solve("Name another.")
        assert (broken.status, broken.correct) == ("error", None)
