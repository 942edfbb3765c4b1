import pytest
import torch
import transformers
from support.models import END_OF_TURN, TEMPLATE, load, make_causal

from lampwright import InputError
from lampwright.agent.backbones.base import Choices, Message, Request
from lampwright.agent.backbones.batching import BatchSize
from lampwright.agent.backbones.causal import thinking
from lampwright.agent.backbones.causal.backbone import CausalBackbone

ASKED = (Message("user", "Why?"),)
ROOM = 20
# Like SmolLM3's, this template gives the date, obeys a switch in the system message, and closes the thought.
THINKING_TEMPLATE = (
    "{{ strftime_now('%Y') }}"
    + TEMPLATE
    + "{% if not enable_thinking and '/think' not in messages[0].content %}"
    "{{ '<think></think>\n' }}{% endif %}"
)


@pytest.fixture
def stock(tmp_path, monkeypatch):
    monkeypatch.setattr(thinking, "LEAST_ROOM", ROOM)
    model = make_causal(tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.chat_template = THINKING_TEMPLATE
    tokenizer.save_pretrained(tmp_path)
    return model


@pytest.fixture
def thinker(tmp_path, stock):
    return CausalBackbone(load(tmp_path).model, BatchSize(16, print), thinking=True)


def test_the_reply_follows_the_thought_and_holds_none_of_it(stock, thinker):
    def write(prompt, count, ends):
        tokens = torch.tensor([prompt])
        written = stock.generate(
            tokens, attention_mask=tokens * 0 + 1, max_new_tokens=count, eos_token_id=ends
        )
        return [token for token in written[0, len(prompt) :].tolist() if token not in ends]

    encode, shown = thinker.model.chat.tokenizer.encode, []
    opening = encode("2025<|im_start|>user\nWhy?<|im_end|><|im_start|>assistant\n<think>\n")
    thought = write(opening, ROOM, [END_OF_TURN, *encode("</think>")])
    expected = write(opening + thought + encode("</think>\n"), 6, [END_OF_TURN])
    [reply] = thinker.generate(
        [Request(ASKED, 6, latents=True)], lambda _, pieces: shown.append(pieces[0].text)
    )
    assert thought
    assert (list(reply.tokens), len(reply.latents)) == (expected, len(expected))
    assert reply.text == thinker.model.chat.decode(expected)
    assert set(shown[: len(thought)]) == {""}
    assert reply.cost.completion_tokens == len(thought) + len(expected)


def test_the_model_may_close_its_thought_early(thinker):
    [closes] = thinker.model.chat.tokenizer.encode("</think>")
    head = thinker.model.head
    thinker.model.head = lambda hidden: head(hidden).index_fill(-1, torch.tensor(closes), 99)
    [reply] = thinker.generate([Request(ASKED, 3, choices=Choices(("a", "b")))])
    assert reply.text in ("a", "b")
    assert reply.cost.completion_tokens == 1


def test_edits_and_steps_follow_the_same_thought_without_thinking_again(thinker):
    [whole] = thinker.generate([Request(ASKED, 8)])
    [edited] = thinker.generate([Request(ASKED, 8, clamps=dict(enumerate(whole.tokens[:3])))])
    assert (edited.tokens, edited.cost.completion_tokens) == (whole.tokens, 5)
    thinker.forget()
    assert thinker.generate([Request(ASKED, 8)]) == [whole]


def test_a_sample_has_a_thought_of_its_own_that_its_seed_decides(thinker):
    first, second, again = thinker.generate([Request(ASKED, 4, 1.0, seed) for seed in (1, 2, 1)])
    assert first.tokens == again.tokens != second.tokens
    assert min(each.cost.completion_tokens for each in (first, second, again)) > 4


def test_a_thought_leaves_room_for_the_reply(thinker):
    thinker.context = thinker.count_tokens(ASKED) + 7
    fits, too_long = thinker.generate([Request(ASKED, 5), Request(ASKED, 8)])
    assert (fits.ending, fits.cost.completion_tokens, too_long.ending) == ("length", 7, "error")


def test_verdicts_are_asked_without_thinking(tmp_path, thinker):
    assert thinker.judge(["4"], "Right?") == load(tmp_path).judge(["4"], "Right?")


def test_a_system_message_cannot_switch_thinking_on(tmp_path, stock):
    chat = load(tmp_path).model.chat
    prompt = chat.tokenizer.decode(chat.encode((Message("system", "See docs/thinking."), *ASKED)))
    assert "docs/thinking" in prompt
    assert prompt.endswith("</think>\n")


def test_a_model_that_cannot_think_is_refused(tmp_path):
    make_causal(tmp_path)
    with pytest.raises(InputError, match="no thinking mode"):
        CausalBackbone(load(tmp_path).model, BatchSize(16, print), thinking=True)
