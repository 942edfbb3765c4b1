"""Loading a causal model at a precision. Int8 weights are checked against float32 once, then cached."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import torch
from platformdirs import user_cache_path
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import kl_div, linear

from lampwright.agent.backbones.base import Message
from lampwright.agent.backbones.causal.gradients import Differentiable
from lampwright.agent.backbones.causal.model import CausalModel, joined, joined_bias
from lampwright.agent.backbones.causal.pages import Cache, Pool
from lampwright.agent.backbones.kernels import ROTATION_BLOCK, Int8Linear, PackedLinear, has_vnni, quantise
from lampwright.agent.backbones.precision import Precision

MOST_DIVERGENCE = 0.06
"""Mean KL from float32, in nats a token, above which a quantised model counts as damaged."""

# In a batch, reading float32 caches costs as much as reading the weights. Some models' scores need them.
_CACHE_DTYPES = {"float16": torch.float16, "float32": torch.float32}
_STEPWISE = 24

_PROBE_QUESTION = (
    "A ferry carries 46 cars on each trip and makes 7 trips a day. On Sunday, two trips are cancelled and "
    "the others leave three quarters full of vans, of which 28 fit. How many more vehicles cross on Monday?"
)
_PROBE_REPLY = (
    "On Monday the ferry makes all 7 trips, so it carries 46 * 7 = 322 cars.\n\nOn Sunday it makes "
    "7 - 2 = 5 trips. Three quarters of 28 is 21, so it carries 21 * 5 = 105 vans.\n\nWe can check the "
    "difference with a program:\n```python\nmonday = 46 * 7\nsunday = (7 - 2) * 28 * 3 // 4\n"
    "print(monday - sunday)\n```\nA common mistake is to forget the cancelled trips, or to count vans as "
    "if they were cars. In general, $n$ trips with $k$ vehicles each move $nk$ vehicles.\n\n"
    "The difference is 322 - 105 = 217, so the answer is $\\boxed{217}$."
)


def load_causal(
    folder: Path, precision: Precision, notify: Callable[[str], None], *, gradients: bool = False
) -> CausalModel:
    """With `gradients`, each layer's transpose is kept too, which doubles the memory."""
    model = CausalModel(folder, precision)

    def make(name: str, linears: Sequence[nn.Linear]) -> nn.Module:
        weight, bias = joined(linears)
        layer = model.precision.linear(weight, bias)
        if not (gradients and isinstance(layer, PackedLinear)) or name == "head":
            return layer
        return Differentiable(layer, model.precision.linear(weight.T.contiguous(), None))

    if precision.is_cpu_int8 and not _use_int8(model, _cache_file(folder), notify):
        model.precision, model.pool = Precision(precision.device, "float32"), Pool(torch.float32)
    if not model.precision.is_cpu_int8:
        model.use(make)
    model.release_stored_weights()
    return model


def _use_int8(model: CausalModel, file: Path, notify: Callable[[str], None]) -> bool:
    """Switch the model to int8, unless that damages it."""
    try:
        with safe_open(file, "pt") as cached:
            verdict = cached.metadata()
            model.pool = Pool(_CACHE_DTYPES[verdict["cache"]])
            if (divergence := float(verdict["divergence"])) <= MOST_DIVERGENCE:
                _use_quantised(
                    model, lambda name, _: (cached.get_tensor(name), cached.get_tensor(f"{name}.scales"))
                )
    except (OSError, SafetensorError, KeyError):
        notify("Preparing int8 weights and checking them against float32. This happens once.")
        divergence = _prepare(model, file, notify)
    if divergence > MOST_DIVERGENCE:
        notify(f"Int8 damages this model (KL {divergence:.2f} from float32), so it runs in float32.")
    return divergence <= MOST_DIVERGENCE


def _prepare(model: CausalModel, file: Path, notify: Callable[[str], None]) -> float:
    model.use(lambda _, linears: _Widened(linears))
    model.pool = Pool(torch.float32)
    reference = _probe(model, stepwise=0)
    tensors: dict[str, Tensor] = {}

    def quantised(name: str, linears: Sequence[nn.Linear]) -> tuple[Tensor, Tensor]:
        tensors[name], tensors[f"{name}.scales"] = pair = quantise(joined(linears)[0])
        return pair

    _use_quantised(model, quantised)
    for cache in _CACHE_DTYPES:
        model.pool = Pool(_CACHE_DTYPES[cache])
        each = kl_div(_probe(model, _STEPWISE), reference, reduction="none", log_target=True).sum(-1)
        divergence = float(each.nan_to_num(99).mean())
        if divergence <= MOST_DIVERGENCE and each[-_STEPWISE:].mean() <= 2 * MOST_DIVERGENCE:
            break
    partial = file.with_suffix(f".{os.getpid()}.partial")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        verdict = {"divergence": str(divergence), "cache": cache}
        save_file(tensors if divergence <= MOST_DIVERGENCE else {}, partial, verdict)
        partial.replace(file)
    except (OSError, SafetensorError) as error:
        notify(f"The int8 weights could not be cached, so the next start prepares them again: {error}")
    finally:
        with suppress(OSError):
            partial.unlink()
    return divergence


def _use_quantised(
    model: CausalModel, weights: Callable[[str, Sequence[nn.Linear]], tuple[Tensor, Tensor]]
) -> None:
    def make(name: str, linears: Sequence[nn.Linear]) -> nn.Module:
        if linears[0].in_features % ROTATION_BLOCK:
            return model.precision.linear(*joined(linears))
        return Int8Linear(*weights(name, linears), joined_bias(linears))

    model.use(make)


@torch.inference_mode()
def _probe(model: CausalModel, stepwise: int) -> Tensor:
    """Log-probabilities [tokens, vocabulary] along a worked problem, whose last tokens run one at a time."""
    turns = (Message("user", _PROBE_QUESTION), Message("assistant", _PROBE_REPLY))
    tokens = model.chat.encode(turns)[: model.context]
    cache, split = Cache(), len(tokens) - stepwise
    hidden = [
        model.extend([(cache, part)]) for part in (tokens[:split], *([token] for token in tokens[split:]))
    ]
    logits: Tensor = model.head(torch.cat(hidden))
    return logits.log_softmax(-1)


def _cache_file(folder: Path) -> Path:
    weights = [(str(file.resolve()), file.stat()) for file in sorted(folder.glob("*.safetensors"))]
    # The verdict holds for these files, this rotation and this processor's kernels.
    key = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in weights]
    recipe = (ROTATION_BLOCK, has_vnni())
    root = Path(os.environ.get("LAMPWRIGHT_CACHE") or user_cache_path("lampwright"))
    return root / "int8" / f"{hashlib.sha256(repr((key, recipe)).encode()).hexdigest()[:24]}.safetensors"


class _Widened(nn.Module):
    """Exact float32 products from weights that stay as stored, so that the check needs little memory."""

    def __init__(self, linears: Sequence[nn.Linear]) -> None:
        super().__init__()
        self._linears = tuple(linears)

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = joined(self._linears)
        return linear(x, weight.float(), None if bias is None else bias.float())
