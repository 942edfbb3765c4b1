"""Every fixture under LAMPWRIGHT_SHARED/backbones, through the product's own loader and sampler."""

import itertools
import json
import os
from functools import cache

import numpy as np
import pytest
import torch
from conftest import SHARED
from safetensors.torch import load_file
from support.models import denoised, load, make_model

from lampwright.agent.backbones.base import Message, Request
from lampwright.agent.backbones.diffusion.canvas import Canvas, Row
from lampwright.agent.backbones.diffusion.families import FAMILIES

pytestmark = pytest.mark.conformance

DEVICE = os.environ.get("LAMPWRIGHT_TEST_DEVICE", "cpu")
EXPECTED = {
    file.parent: json.loads(file.read_bytes()) for file in sorted(SHARED.glob("backbones/**/expected.json"))
}
SAMPLERS = {
    "llada": {"counts": "llada"},
    "dream": {"counts": "dream"},
    "mdlm": {"counts": "mdlm"},
    "mdlm_infill": {"counts": "mdlm"},
    "fast_dllm_prefix_cache": {"cache": "prefix"},
    "fast_dllm_dual_cache": {"cache": "dual"},
}
# What the authors decode with, where a case does not say otherwise. The product has to know it unaided.
PUBLISHED = {
    "llada": {"counts": "llada", "score": "probability", "block": 16, "end_last": True},
    "Dream": {"counts": "dream", "score": "entropy", "top_k": 50, "top_p": 0.9, "least_temperature": 0.1},
    "a2d-qwen3": {"counts": "mdlm", "score": "probability"},
    "sdar": {"score": "probability", "block": 4, "threshold": 0.9},
    "llada2_moe": {"score": "probability", "block": 32, "threshold": 0.95},
    "diffusion_gemma": {"score": "probability", "entropy_bound": 0.1, "stable_steps": 1}
    | {"first_temperature": 0.8, "last_temperature": 0.4, "settled_entropy": 0.005},
}
OPTIONS = {
    "steps": "steps",
    "steps_per_block": "steps_per_block",
    "block_length": "block",
    "threshold": "threshold",
    "editing_threshold": "editing_threshold",
    "max_post_steps": "editing_steps",
    "num_to_transfer": "least_commits",
    "cfg_scale": "guidance",
    "logits_eos_inf": "forbid_eos",
    "confidence_eos_eot_inf": "end_last",
    "top_k": "top_k",
    "top_p": "top_p",
    "alg_temp": "order_temperature",
    "max_denoising_steps": "steps_per_block",
    "entropy_bound": "entropy_bound",
    "t_max": "first_temperature",
    "t_min": "last_temperature",
    "stability_threshold": "stable_steps",
    "confidence_threshold": "settled_entropy",
}
SCORES = {"maskgit_plus": "probability", "topk_margin": "margin", "entropy": "entropy", "origin": "origin"}
NEVER_REACHED = -2


def is_gemma(folder):
    return EXPECTED[folder]["special_ids"]["mask"] is None


def cases(section, where=lambda folder: True):
    def name(index, case):
        return case if isinstance(case, str) else case.get("name", index)

    found = [
        pytest.param(folder, case, id=f"{folder.name}-{name(index, case)}")
        for folder, expected in EXPECTED.items()
        for index, case in enumerate(expected[section] if where(folder) else ())
    ]
    missing = pytest.param(
        None, None, marks=pytest.mark.skip(reason="LAMPWRIGHT_SHARED has no such backbones")
    )
    return pytest.mark.parametrize(("folder", "case"), found or [missing])


@cache
def backbone_of(folder):
    return load(folder, precision="float32", device=DEVICE)


@cache
def stored(folder):
    return load_file(folder / "expected.safetensors")


def assert_close(folder, output, ours, theirs):
    torch.testing.assert_close(
        ours.cpu(), theirs, atol=EXPECTED[folder]["tolerance"][f"{output}_atol"], rtol=0
    )


def masked_hidden(folder, case, row, tokens, padding):
    """The row alone, under the horizons that its canvas would have."""
    model, schedule = backbone_of(folder).model, backbone_of(folder).schedule
    start = int(stored(folder).get(f"{case}.answer_start", [len(tokens) + padding - 1] * 9)[row]) - padding
    schedule = schedule.model_copy(update={"block": EXPECTED[folder].get("block_length")})
    horizons = Canvas(model, schedule, Row(tokens[:start].tolist(), tokens[start:].tolist())).horizons(
        len(tokens)
    )
    hidden = model.network(tokens[None], horizons=torch.from_numpy(horizons)[None].to(DEVICE))[0]
    return hidden[(stored(folder)[f"{case}.kept_positions"] - padding).clamp(0, len(tokens) - 1)]


def gemma_hidden(folder, case, row, tokens, padding):
    model, last = backbone_of(folder).model, stored(folder).get(f"{case}.self_conditioning_logits")
    prompt, canvas = tokens[: -model.canvas_length], tokens[-model.canvas_length :]
    return model.hidden(canvas, model.read(prompt.tolist()), None if last is None else last[row].to(DEVICE))


@cases("forward")
def test_forward_pass(folder, case):
    kept = stored(folder)[f"{case}.kept_positions"]
    for row, real in enumerate(stored(folder)[f"{case}.attention_mask"].bool()):
        tokens = stored(folder)[f"{case}.input_ids"][row, real].to(DEVICE)
        hidden = (gemma_hidden if is_gemma(folder) else masked_hidden)(
            folder, case, row, tokens, int(real.int().argmax())
        )
        for output, ours in (("hidden", hidden), ("logits", backbone_of(folder).logits(hidden))):
            assert_close(
                folder, output, ours[real[kept]], stored(folder)[f"{case}.{output}"][row, real[kept]]
            )


def ends_of(folder):
    return {
        EXPECTED[folder]["special_ids"][name]
        for name in ("eos", "end_of_turn", "eos" if is_gemma(folder) else "pad")
    }


@cases("tokenizer")
def test_tokenizer(folder, case):
    model, expected = backbone_of(folder).model, EXPECTED[folder]
    assert model.chat.tokenizer.encode(case["text"], add_special_tokens=False) == case["ids"]
    if is_gemma(folder):
        assert set(model.ends) == set(
            json.loads((folder / "generation_config.json").read_bytes())["eos_token_id"]
        )
    else:
        assert (model.mask, model.family.shift) == (expected["special_ids"]["mask"], expected["logit_shift"])
        assert set(model.ends) == ends_of(folder)


@cases("chat")
def test_chat(folder, case):
    messages = tuple(Message(**message) for message in case["messages"])
    assert backbone_of(folder).model.chat.render(messages) == case["text"]
    assert backbone_of(folder).model.chat.encode(messages) == case["ids"]


def load_for(folder, case, **more):
    """The backbone that a user gets by setting only what the case changes in the authors' own settings."""
    params = case["params"]
    wanted = {"end_last": False, "least_temperature": 0, "score": SCORES[params.get("alg", "maskgit_plus")]}
    wanted |= {ours: params[theirs] for theirs, ours in OPTIONS.items() if theirs in params}
    wanted |= SAMPLERS.get(case["sampler"], {})
    published = PUBLISHED[json.loads((folder / "config.json").read_bytes())["model_type"]]
    changes = {name: value for name, value in wanted.items() if value != published.get(name)}
    return load(folder, precision="float32", device=DEVICE, diffusion=changes | more)


def replies(case, field):
    length = case["params"]["gen_length"]
    return [row[start : start + length] for row, start in zip(case[field], case["answer_start"], strict=True)]


def requests_of(folder, case):
    empty = -1 if is_gemma(folder) else EXPECTED[folder]["special_ids"]["mask"]
    return [
        Request(
            (Message("user", text),),
            len(slots),
            seed=case["params"].get("torch_seed", 0),
            clamps={position: token for position, token in enumerate(slots) if token != empty},
            latents=True,
        )
        for text, slots in zip(case["user_messages"], replies(case, "canvas"), strict=True)
    ]


def assert_as_published(folder, case, generations, ends):
    latents = stored(folder).get(f"sampling.{case['name']}.hidden")
    for row, (generation, output) in enumerate(zip(generations, replies(case, "output"), strict=True)):
        tokens = tuple(itertools.takewhile(lambda token: token not in ends, output))
        assert generation.tokens == tokens
        assert generation.ending == ("length" if len(tokens) == len(output) else "end")
        if latents is not None:
            written = [at for at in range(len(tokens)) if at not in requests_of(folder, case)[row].clamps]
            assert_close(folder, "hidden", generation.latents[written], latents[row, written])


@cases("sampling", lambda folder: not is_gemma(folder))
def test_generate(folder, case):
    assert_as_published(
        folder, case, load_for(folder, case).generate(requests_of(folder, case)), ends_of(folder)
    )


@cases("sampling", lambda folder: not is_gemma(folder))
def test_the_whole_canvas_and_the_order_of_its_commits(folder, case):
    backbone = load_for(folder, case, stop_early=False)
    for request, output, theirs in zip(
        requests_of(folder, case),
        replies(case, "output"),
        np.array(replies(case, "commit_step")),
        strict=True,
    ):
        row = backbone._row(request)
        states = [np.array(row.reply)]
        denoised(backbone, row, lambda canvas, states=states: states.append(canvas.reply.copy()))
        is_reached = theirs != NEVER_REACHED
        assert states[-1][is_reached].tolist() == np.array(output)[is_reached].tolist()
        # Idle steps are skipped, so the numbering differs, but not the order of the last writes.
        ours = ((np.diff(states, axis=0) != 0) * np.arange(1, len(states))[:, None]).max(0)
        ranks = (np.unique(steps[is_reached], return_inverse=True)[1].tolist() for steps in (ours, theirs))
        assert next(ranks) == next(ranks)


class Replay:
    """The publishers' random numbers, from their trace. Each step must accept what theirs did."""

    def __init__(self, case, row, first):
        earlier = (max(steps[:first], default=-1) for steps in replies(case, "commit_step"))
        self.steps, self.row = case["trace"][max(earlier) + 1 :], row

    def canvas(self):
        return torch.tensor(self.steps[0]["input"][self.row], device=DEVICE)

    def next_canvas(self, logits, accepted):
        assert logits.argmax(-1).tolist() == self.steps[0]["argmax"][self.row]
        assert accepted.tolist() == self.steps[0]["accepted"][self.row]
        self.steps = self.steps[1:] or self.steps
        return self.canvas()


@cases("sampling", is_gemma)
def test_generate_from_the_same_noise(folder, case):
    backbone, generations = load_for(folder, case), []
    for row, request in enumerate(requests_of(folder, case)):
        backbone.noise = lambda seed, first, row=row: Replay(case, row, first)
        generations += backbone.generate([request])
    assert_as_published(folder, case, generations, backbone.model.ends)
    assert max(each.cost.forward_passes for each in generations) <= case["forward_calls"]


@pytest.mark.skipif(DEVICE == "cpu", reason="LAMPWRIGHT_TEST_DEVICE names no card")
@pytest.mark.parametrize("family", [*FAMILIES, "causal"])
@pytest.mark.parametrize("precision", ["float32", "bfloat16", "int8"])
def test_a_card_agrees_with_the_host(tmp_path, family, precision):
    """This needs no fixture, so `make gpu-check` has something to check on any machine."""
    if precision == "int8" and family in FAMILIES and not FAMILIES[family].is_quantisable:
        pytest.skip("Its experts cannot be quantised.")
    make_model(tmp_path, family)
    notices, texts = [], ["One.", "And another one."]
    host, card = load(tmp_path), load(tmp_path, device=DEVICE, precision=precision, notify=notices.append)
    requests = [Request((Message("user", text),), 12) for text in texts]
    assert card.generate(requests) == host.generate(requests) or precision != "float32"
    expected = [each.gap for each in host.judge(texts, "Right?")]
    tolerance = 1e-2 if precision == "float32" else 0.5
    assert [each.gap for each in card.judge(texts, "Right?")] == pytest.approx(expected, abs=tolerance)
    # Outside bfloat16, torch's grouped product waits for the host, and so cannot be captured.
    assert family == "llada2_moe" or not [notice for notice in notices if "CUDA graphs" in notice]
