"""Train `countdown-tiny`, the masked diffusion model that ships in the package.

    python scripts/train_countdown.py agent/backbones/countdown_tiny

It sees only the "train" split of the puzzles, and is saved in LLaDA's layout.
"""

import argparse
import hashlib
import json
import random
from pathlib import Path

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import PreTrainedTokenizerFast

from lampwright.agent.backbones.diffusion.checkpoint import published
from lampwright.agent.backbones.diffusion.families.llada import LLADA
from lampwright.agent.backbones.diffusion.network import Network
from lampwright.tasks import countdown

END, MASK, UNKNOWN, START, REPLY = "<|endoftext|>", "<|mdm_mask|>", "<|unk|>", "<|startoftext|>", "<|reply|>"
CONTROL = [END, MASK, UNKNOWN, START, REPLY]
WORDS = [*CONTROL, "Make", "from", *"+-*/=;", *map(str, range(1, countdown.LARGEST_VALUE + 1))]
IDS = {word: index for index, word in enumerate(WORDS)}
REPLY_LENGTH = 12  # "a + b = c ; c * d = e" and the end token

CONFIG = {
    "model_type": "llada",
    "architectures": ["LLaDAModelLM"],
    **LLADA.required,
    "d_model": 128,
    "n_layers": 4,
    "n_heads": 4,
    "n_kv_heads": 4,
    "mlp_hidden_size": 352,
    "vocab_size": len(WORDS),
    "embedding_size": len(WORDS),
    "max_sequence_length": 7 + 1 + REPLY_LENGTH,
    "rope_theta": 100.0,
    "rms_norm_eps": 1e-5,
    "weight_tying": False,
    "mask_token_id": IDS[MASK],
    "eos_token_id": IDS[END],
    "pad_token_id": IDS[END],
    "lampwright": {
        "only_task": "countdown",
        "reply_length": REPLY_LENGTH,
        "step_length": REPLY_LENGTH // 2,
        "sampling_temperature": 1.5,
        "sampler": {"end_last": False},
    },
}


def digest(puzzles: dict[countdown.Puzzle, list[str]]) -> str:
    """Identifies a training set, so that a test can tell if the split has changed under the weights."""
    lines = sorted(f"{puzzle.question}: {way}" for puzzle, ways in puzzles.items() for way in ways)
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def example(puzzle: countdown.Puzzle, solution: str, rng: random.Random) -> list[int]:
    shuffled = countdown.Puzzle(tuple(rng.sample(puzzle.numbers, 3)), puzzle.target)
    return [IDS[word] for word in f"{START} {shuffled.question} {REPLY} {solution} {END}".split()]


def diffusion_loss(network: Network, tokens: Tensor) -> Tensor:
    """Mask between one and all of each reply's tokens, and average the loss over those in each row."""
    prompts, replies = tokens[:, :-REPLY_LENGTH], tokens[:, -REPLY_LENGTH:]
    counts = torch.randint(1, REPLY_LENGTH + 1, (len(tokens), 1))
    masked = torch.rand(replies.shape).argsort(-1) < counts
    canvas = torch.cat([prompts, replies.masked_fill(masked, IDS[MASK])], 1)
    logits = network.head(network(canvas)[:, -REPLY_LENGTH:])
    losses = cross_entropy(logits.float().transpose(1, 2), replies, reduction="none")
    return (losses * masked / counts).sum(-1).mean()


def train(training_set: dict[countdown.Puzzle, list[str]], steps: int, batch: int, seed: int) -> Network:
    torch.manual_seed(seed)
    rng = random.Random(seed)
    puzzles = list(training_set.items())
    network = Network(LLADA.read_shape(CONFIG))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    rate = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=steps, pct_start=0.1)
    for step in range(1, steps + 1):
        rows = [example(puzzle, rng.choice(ways), rng) for puzzle, ways in rng.choices(puzzles, k=batch)]
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
            loss = diffusion_loss(network, torch.tensor(rows))
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        rate.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)
    return network


def save(network: Network, training_digest: str, folder: Path) -> None:
    words = Tokenizer(models.WordLevel(IDS, UNKNOWN))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.add_special_tokens(CONTROL)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, eos_token=END, unk_token=UNKNOWN)
    tokenizer.chat_template = START + "{{ messages[-1].content }}" + REPLY
    tokenizer.save_pretrained(folder)
    tensors = {name: tensor.clone() for name, tensor in published(network, LLADA).items()}
    save_file(tensors, folder / "model.safetensors")
    config = CONFIG | {"lampwright": CONFIG["lampwright"] | {"training_digest": training_digest}}
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    puzzles = countdown.solved_puzzles("train")
    save(train(puzzles, arguments.steps, arguments.batch, arguments.seed), digest(puzzles), arguments.folder)
