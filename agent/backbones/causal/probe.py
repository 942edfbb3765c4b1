"""The worked problem on which int8 weights are compared with float32."""

import torch
from torch import Tensor

from lampwright.agent.backbones.base import Message
from lampwright.agent.backbones.causal.model import CausalModel
from lampwright.agent.backbones.causal.pages import Cache

_QUESTION = (
    "A ferry carries 46 cars on each trip and makes 7 trips a day. On Sunday, two trips are cancelled and "
    "the others leave three quarters full of vans, of which 28 fit. How many more vehicles cross on Monday?"
)
_REPLY = (
    "On Monday the ferry makes all 7 trips, so it carries 46 * 7 = 322 cars.\n\nOn Sunday it makes "
    "7 - 2 = 5 trips. Three quarters of 28 is 21, so it carries 21 * 5 = 105 vans.\n\nWe can check the "
    "difference with a program:\n```python\nmonday = 46 * 7\nsunday = (7 - 2) * 28 * 3 // 4\n"
    "print(monday - sunday)\n```\nA common mistake is to forget the cancelled trips, or to count vans as "
    "if they were cars. In general, $n$ trips with $k$ vehicles each move $nk$ vehicles.\n\n"
    "The difference is 322 - 105 = 217, so the answer is $\\boxed{217}$."
)


@torch.inference_mode()
def probe(model: CausalModel, stepwise: int) -> Tensor:
    """Log-probabilities [tokens, vocabulary] along the problem, whose last tokens run one at a time."""
    tokens = model.chat.encode((Message("user", _QUESTION), Message("assistant", _REPLY)))[: model.context]
    cache, split = Cache(), len(tokens) - stepwise
    hidden = [
        model.extend([(cache, part)]) for part in (tokens[:split], *([token] for token in tokens[split:]))
    ]
    return model.head(torch.cat(hidden)).log_softmax(-1)
