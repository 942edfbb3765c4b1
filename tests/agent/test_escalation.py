"""Doubtful problems go to a stronger model, whose word is learned. Both models are scripted."""

import json

import pytest
from support.desk import QUEUES, TICKETS, Desk
from support.fake_server import FakeServer, HttpError

from lampwright import InputError, LampwrightError
from lampwright.statistics import Summary

TRUTH = {row["question"]: row["answer"] for row in TICKETS}
QUESTIONS = list(TRUTH)


@pytest.fixture
def desk(tmp_path):
    with Desk(tmp_path) as desk:
        desk.reply = "login"
        desk.strong = desk.enter_context(
            FakeServer(lambda body: TRUTH.get(body["messages"][-1]["content"], "refund"), model="strong")
        )
        desk.task = {"labels": QUEUES, "curator_model": "strong", "curator_base_url": desk.strong.url}
        yield desk


def test_nothing_is_sent_to_be_solved_without_the_flag(desk):
    assert desk.solve(QUESTIONS[0], **desk.task).origin == "model"
    assert desk.strong.requests == []


def test_the_stronger_models_answer_is_returned_and_learned_as_its_word(desk):
    first, again = (desk.solve(QUESTIONS[0], **desk.task, escalate=True) for _ in range(2))
    assert (first.answer, first.origin, first.status, first.needs_review) == (
        "refund",
        "curator",
        "escalated",
        False,
    )
    assert (again.answer, again.origin, again.model_calls) == ("refund", "example", 0)
    assert first.agreement_with == again.agreement_with == "strong"
    assert [entry.evidence for entry in desk.memory("list")] == ["stronger-model"]
    assert (first.used_key, again.taught_from) == (False, [])


def test_a_key_and_the_user_outrank_it(desk):
    for question in QUESTIONS[:2]:
        result = desk.solve(question, **desk.task, escalate=True)
    desk.feedback(result, answer="delivery")
    desk.learn([{"question": QUESTIONS[0], "answer": "login"}], labels=QUEUES)
    desk.strong.requests.clear()
    results = [desk.solve(question, **desk.task, escalate=True) for question in QUESTIONS[:2]]
    assert [(r.answer, r.agreement_with) for r in results] == [("login", None), ("delivery", None)]
    assert (len(desk.memory("list")), desk.strong.requests) == (2, [])


def test_its_answers_stop_standing_once_the_user_finds_them_wrong(desk):
    for question in QUESTIONS[:2]:
        desk.feedback(desk.solve(question, **desk.task, escalate=True), answer="delivery")
    assert desk.solve(QUESTIONS[2], **desk.task, escalate=True).needs_review


def test_the_vote_takes_over_and_the_summary_shows_it_with_the_cost(desk, cli):
    prices = {"input_price": 1, "output_price": 1, "curator_input_price": 100, "curator_output_price": 100}
    with desk.solver(**desk.task, **prices, escalate=True, batch_size=3, audit_share=0) as solver:
        results = list(solver.run(TICKETS, out=desk.folder / "out.jsonl"))
    summary = Summary.of(results)
    first, _, last = summary.origins_over_time
    assert summary.correct == len(TICKETS)
    assert last.get("curator", 0) < first["curator"] / 2 < last["vote"]
    assert summary.escalations.problems == len(desk.strong.requests)
    assert summary.escalations.money == pytest.approx(summary.escalations.tokens * 100 / 1e6)
    own = summary.prompt_tokens + summary.completion_tokens - summary.escalations.tokens
    assert summary.money == pytest.approx(summary.escalations.money + own / 1e6)
    shown = cli("report", "out.jsonl", COLUMNS=120).stdout
    assert all(words in shown for words in ("over time", "All problems", "agreement with strong"))


def test_it_has_its_own_key_which_no_result_records(desk, monkeypatch):
    monkeypatch.setenv("LAMPWRIGHT_CURATOR_API_KEY", "from-the-environment")
    desk.solve(QUESTIONS[0], **desk.task, escalate=True, api_key="weak-key")
    assert desk.strong.authorization == "Bearer from-the-environment"
    result = desk.solve(
        QUESTIONS[1], **desk.task, escalate=True, api_key="weak-key", curator_api_key="s3cret"
    )
    assert (desk.server.authorization, desk.strong.authorization) == ("Bearer weak-key", "Bearer s3cret")
    assert "s3cret" not in json.dumps(result.model_dump(mode="json"))


def test_its_own_limit_stops_a_run_which_then_continues(desk):
    settings, out = desk.task | {"escalate": True, "batch_size": 1}, desk.folder / "out.jsonl"
    with (
        desk.solver(**settings, curator_token_limit=1) as solver,
        pytest.raises(LampwrightError, match="curator_"),
    ):
        list(solver.run(TICKETS[:4], out=out))
    assert len(desk.strong.requests) == 1
    with desk.solver(**settings) as solver:
        assert [result.correct for result in solver.run(TICKETS[:4], out=out)] == [True] * 4


@pytest.mark.parametrize(
    "reply", ["I cannot say.", HttpError(400, "This prompt was refused", "content_filter")]
)
def test_without_a_usable_answer_from_it_the_first_one_stays_for_review(desk, reply):
    desk.strong.reply = lambda body: reply
    result = desk.solve(QUESTIONS[0], **desk.task, escalate=True)
    assert (result.answer, result.origin, result.needs_review) == ("login", "model", True)
    assert desk.memory("list") == []


def test_it_needs_another_model(desk):
    for settings in ({}, {"curator_model": desk.server.model}):
        with pytest.raises(InputError, match="--escalate needs"):
            desk.solve(QUESTIONS[0], escalate=True, **settings)
