"""Tiny random checkpoints in the published layouts, made by stock transformers classes."""

import json
import re

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from lampwright.agent.backbones.catalogue import find_model
from lampwright.agent.backbones.diffusion.canvas import Canvas
from lampwright.agent.backbones.diffusion.checkpoint import published
from lampwright.agent.backbones.diffusion.families import FAMILIES
from lampwright.agent.backbones.diffusion.network import Network
from lampwright.agent.backbones.diffusion.sampler import denoise
from lampwright.agent.backbones.loading import load_backbone
from lampwright.agent.settings import Settings

MASKED_FAMILIES = [name for name, family in FAMILIES.items() if family.shape]
CONTROL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|mask|>", "<extra_0>"]
END, _, END_OF_TURN, MASK, SEPARATOR = range(256, 256 + len(CONTROL))
VOCABULARY = 264
TEMPLATE = (
    "{% for m in messages %}{{ '<|im_start|>' ~ m.role ~ '\n' ~ m.content ~ '<|im_end|>' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
    "rms_norm_eps": 1e-6,
    "tie_word_embeddings": False,
    "eos_token_id": END_OF_TURN,
    "pad_token_id": END,
}
MIXTURE = {"num_experts": 8, "num_experts_per_tok": 2, "n_group": 2, "topk_group": 1, "num_shared_experts": 1}
MIXTURE |= {"moe_intermediate_size": 16, "routed_scaling_factor": 2.5, "first_k_dense_replace": 1}
MIXTURE |= {"partial_rotary_factor": 0.5}
LLADA_NAMES = {
    "model.embed_tokens": "model.transformer.wte",
    "model.norm": "model.transformer.ln_f",
    "lm_head": "model.transformer.ff_out",
    "model.layers": "model.transformer.blocks",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ff_norm",
    "self_attn.o_proj": "attn_out",
    "self_attn.": "",
    "mlp.gate_proj": "ff_proj",
    "mlp.up_proj": "up_proj",
    "mlp.down_proj": "ff_out",
}


def save_tokenizer(folder, *, reverse=False):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet(), reverse=reverse)
    bytes_ = Tokenizer(models.BPE({byte: index for index, byte in enumerate(alphabet)}, []))
    bytes_.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytes_.decoder = decoders.ByteLevel()
    bytes_.add_special_tokens(CONTROL)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=bytes_, eos_token="<|im_end|>", mask_token="<|mask|>", pad_token="<|endoftext|>"
    )
    tokenizer.chat_template = TEMPLATE
    tokenizer.save_pretrained(folder)


def stock(name, head="ForCausalLM", **changes):
    torch.manual_seed(0)
    config = getattr(transformers, f"{name}Config")(**SIZES | {"initializer_range": 0.15} | changes)
    model = getattr(transformers, name + head)(config).eval().requires_grad_(False)
    for parameter in model.parameters():
        if parameter.ndim == 1:  # Norms start as ones and biases as zeros, which would hide a mix-up.
            parameter += 0.2 * torch.randn_like(parameter)
    return model


def make_causal(folder, name="Llama", head="ForCausalLM", **changes):
    model = stock(name, head, **changes)
    model.save_pretrained(folder)
    save_tokenizer(folder)
    return model


def make_diffusion(folder, family, **changes):
    """Returns the stock model, which computes the same thing when it is given no causal mask."""
    if family == "diffusion_gemma":
        return make_gemma(folder)
    model = stock({"llada": "Llama", "Dream": "Qwen2"}.get(family, "Qwen3"), head_dim=16, **changes)
    tensors, sizes = model.state_dict(), SIZES | changes
    config = sizes | {"model_type": family, "rope_theta": 10000.0, "head_dim": 16}
    if family == "llada":
        rename = re.compile("|".join(map(re.escape, LLADA_NAMES)))
        tensors = {rename.sub(lambda m: LLADA_NAMES[m[0]], name): tensor for name, tensor in tensors.items()}
        config |= {
            "d_model": sizes["hidden_size"],
            "n_layers": 2,
            "n_heads": 4,
            "n_kv_heads": 2,
            "mlp_hidden_size": sizes["intermediate_size"],
            "weight_tying": False,
            "max_sequence_length": 2048,
            "mask_token_id": MASK,
        }
    if family == "llada2_moe":
        config |= MIXTURE
        with torch.device("meta"):
            network = Network(FAMILIES[family].read_shape(config))
        shapes = {name: tensor.shape for name, tensor in published(network, FAMILIES[family]).items()}
        tensors = {name: 0.15 * torch.randn(shape) + ("norm" in name) for name, shape in shapes.items()}
    folder.mkdir(exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    save_tokenizer(folder)
    return model


def make_gemma(folder):
    text = SIZES | {
        "head_dim": 16,
        "global_head_dim": 16,
        "num_global_key_value_heads": 1,
        "sliding_window": 32,
    }
    text |= {"layer_types": ["sliding_attention", "full_attention"], "tie_word_embeddings": True}
    text |= {"num_experts": 4, "top_k_experts": 2, "moe_intermediate_size": 16}
    vision = {
        "model_type": "gemma4_vision",
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
    }
    vision |= {
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "head_dim": 8,
        "position_embedding_size": 4,
    }
    torch.manual_seed(0)
    config = transformers.DiffusionGemmaConfig(text_config=text, vision_config=vision, canvas_length=8)
    transformers.DiffusionGemmaForBlockDiffusion(config).save_pretrained(folder)
    save_tokenizer(folder)


def make_model(folder, family):
    return make_causal(folder) if family == "causal" else make_diffusion(folder, family)


def load(folder, **settings):
    notify, gradients = settings.pop("notify", lambda message: None), settings.get("solver") == "nabla"
    card = find_model(str(folder), None, "cpu", notify)
    return load_backbone(card, Settings(**{"device": "cpu"} | settings), notify, gradients=gradients)


def denoised(backbone, row, watch=lambda canvas: None, schedule=None):
    """The row's whole canvas, once the sampler has finished with it."""
    schedule = schedule or backbone.schedule
    return backbone.engine.run(
        [row], schedule, lambda _: denoise(Canvas(backbone.model, schedule, row), watch)
    )[0]
