"""Loading a causal model at a precision. Int8 weights are checked against float32 once, then cached."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import torch
from platformdirs import user_cache_path
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import kl_div

from lampwright.agent.backbones.causal.gradients import Differentiable
from lampwright.agent.backbones.causal.int8 import Int8Kernels, kernels_for
from lampwright.agent.backbones.causal.model import CausalModel, joined, joined_bias
from lampwright.agent.backbones.causal.pages import Pool
from lampwright.agent.backbones.causal.probe import probe
from lampwright.agent.backbones.kernels import PackedLinear, WidenedLinear
from lampwright.agent.backbones.precision import Precision
from lampwright.agent.backbones.progress import ProgressBar

MOST_DIVERGENCE = 0.06
"""Mean KL from float32, in nats a token, above which a quantised model counts as damaged."""

_STEPWISE = 24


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

    if precision.is_cpu_int8 and not _use_int8(model, folder, notify):
        model.precision, model.pool = Precision(precision.device, "float32"), Pool(torch.float32)
    if not model.precision.is_cpu_int8:
        model.use(make)
    model.release_stored_weights()
    return model


def _use_int8(model: CausalModel, folder: Path, notify: Callable[[str], None]) -> bool:
    """Switch the model to the fastest int8 kernels that do not damage it, if there are any."""
    preparation = _Preparation(model, notify)
    for kernels in kernels_for(model):
        file = _cache_file(folder, kernels)
        if (divergence := _restore(model, kernels, file)) is None:
            divergence = preparation.prepare(kernels, file)
        if divergence <= MOST_DIVERGENCE:
            return True
    notify(f"Int8 damages this model (KL {divergence:.2f} from float32), so it runs in float32.")
    return False


def _restore(model: CausalModel, kernels: Int8Kernels, file: Path) -> float | None:
    """The divergence that the cached weights were found to have, or None if they cannot be read."""
    try:
        with safe_open(file, "pt") as cached:
            divergence = float(cached.metadata()["divergence"])
        if divergence <= MOST_DIVERGENCE:
            model.pool = Pool(kernels.cache_dtype)
            kernels.restore(model, partial(_read, file))
    except (OSError, SafetensorError, KeyError):
        return None
    return divergence


class _Preparation:
    def __init__(self, model: CausalModel, notify: Callable[[str], None]) -> None:
        self._model, self._notify = model, notify
        self._reference: Tensor | None = None

    def prepare(self, kernels: Int8Kernels, file: Path) -> float:
        """Quantises the model, caches the outcome, and returns its divergence from float32."""
        model, weights = self._model, sum(map(_weights_in, self._model.stored.values()))
        # The bar counts weights as they go through the float32 run and are quantised. Its rest is the check.
        if self._reference is None:
            self._notify("Preparing int8 weights and checking them against float32. This happens once.")
            bar = ProgressBar("of the preparation", 3 * weights, self._notify)
            self._reference = self._run_in_float32(bar)
        else:
            bar = ProgressBar("of a second try, with less rounding", 2 * weights, self._notify)
        tensors = kernels.quantise(model, lambda linears: bar.advance(_weights_in(linears)))
        model.pool = Pool(kernels.cache_dtype)
        each = kl_div(probe(model, _STEPWISE), self._reference, reduction="none", log_target=True)
        each = each.sum(-1).nan_to_num(99)
        # Tokens that are run one at a time may take another path. They are few, so they get twice the room.
        divergence = max(float(each.mean()), float(each[-_STEPWISE:].mean()) / 2)
        try:
            _save(tensors if divergence <= MOST_DIVERGENCE else {}, {"divergence": str(divergence)}, file)
            bar.finish()
        except (OSError, SafetensorError) as error:
            self._notify(
                f"The int8 weights could not be cached, so the next start prepares them again: {error}"
            )
        return divergence

    def _run_in_float32(self, bar: ProgressBar) -> Tensor:
        def widened(_: str, linears: Sequence[nn.Linear]) -> nn.Module:
            layer = WidenedLinear([linear.weight.data for linear in linears], joined_bias(linears))
            layer.register_forward_hook(lambda *_: bar.advance(_weights_in(linears)))
            return layer

        self._model.use(widened)
        self._model.pool = Pool(torch.float32)
        return probe(self._model, stepwise=0)


def _weights_in(linears: Sequence[nn.Linear]) -> int:
    return sum(linear.weight.numel() for linear in linears)


def _read(file: Path, name: str) -> Tensor:
    """The file is opened for each tensor, since what has been read stays resident while it is open."""
    with safe_open(file, "pt") as cached:
        tensor: Tensor = cached.get_tensor(name)
    return tensor


def _save(tensors: dict[str, Tensor], verdict: dict[str, str], file: Path) -> None:
    unfinished = file.with_suffix(f".{os.getpid()}.partial")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        save_file(tensors, unfinished, verdict)
        unfinished.replace(file)
    finally:
        with suppress(OSError):
            unfinished.unlink()


def _cache_file(folder: Path, kernels: Int8Kernels) -> Path:
    weights = [(str(file.resolve()), file.stat()) for file in sorted(folder.glob("*.safetensors"))]
    key = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in weights]
    digest = hashlib.sha256(repr((key, kernels.recipe)).encode()).hexdigest()[:24]
    root = Path(os.environ.get("LAMPWRIGHT_CACHE") or user_cache_path("lampwright"))
    return root / "int8" / f"{digest}.safetensors"
