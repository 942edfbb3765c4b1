import pytest

from lampwright.tasks.answers.thinking import own_turn, without_thinking

MARKERS = [
    ("<think>", "</think>"),
    ("<Thinking>", "</Thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
]


@pytest.mark.parametrize(("opens", "closes"), MARKERS)
def test_thinking_is_removed_whichever_of_its_markers_is_missing(opens, closes):
    assert without_thinking(f"{opens}draft{closes}  kept\n") == "  kept\n"
    assert without_thinking(f"draft{closes}kept") == "kept"
    assert without_thinking(f"kept {opens}draft") == "kept "
    assert without_thinking(f"{opens}draft{closes}one {opens}draft{closes}two") == "one two"


@pytest.mark.parametrize(
    "reply", ["I think so.", 'text.split("</think>")', "The `<think>` tag opens it.", "seen[thought] = 1"]
)
def test_a_marker_that_is_only_mentioned_stays(reply):
    assert without_thinking(reply) == reply


@pytest.mark.parametrize(
    "reply",
    [
        "7<|eot_id|>",
        "7</s>8",
        "7<end_of_turn>\n<start_of_turn>user\nAnd 8?",
        "7<｜end▁of▁sentence｜>8",
        "<|begin_of_box|>7<|end_of_box|><|endoftext|><|endoftext|>",
    ],
)
def test_a_turn_ends_at_its_end_token(reply):
    assert own_turn(reply) == "7"
