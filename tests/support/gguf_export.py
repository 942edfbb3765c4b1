"""Converts a SmolLM2 checkpoint for llama.cpp, whose conda-forge build has no converter.

Usage: python tests/support/gguf_export.py MODEL_ID OUT.gguf [--type f16|q8_0]
"""

import argparse
import json
from pathlib import Path

import gguf
from huggingface_hub import hf_hub_download
from safetensors import safe_open

TYPES = {
    "f16": (gguf.GGMLQuantizationType.F16, gguf.LlamaFileType.MOSTLY_F16),
    "q8_0": (gguf.GGMLQuantizationType.Q8_0, gguf.LlamaFileType.MOSTLY_Q8_0),
}


def export(model_id, out, weight_type="f16"):
    def read(name):
        return json.loads(Path(hf_hub_download(model_id, name)).read_text(encoding="utf-8"))

    config = read("config.json")
    matrix_type, file_type = TYPES[weight_type]
    writer = gguf.GGUFWriter(out, "llama", use_temp_file=True)
    writer.add_file_type(file_type)
    _add_architecture(writer, config)
    _add_tokenizer(writer, config, read("tokenizer.json"), read("tokenizer_config.json"))
    _add_weights(writer, config, hf_hub_download(model_id, "model.safetensors"), matrix_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_architecture(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer, config, tokenizer, settings):
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    control = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])


def _add_weights(writer, config, path, matrix_type):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    with safe_open(path, "pt") as checkpoint:
        for name in checkpoint.keys():  # noqa: SIM118 (it is not a dict)
            weight = checkpoint.get_tensor(name).float().numpy()
            if count := heads.get(name.split(".")[-2]):
                # transformers keeps each head's rotary pairs in two halves; llama.cpp interleaves them.
                weight = weight.reshape(count, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
            stored = matrix_type if weight.ndim == 2 else gguf.GGMLQuantizationType.F32
            target = names.get_name(name, try_suffixes=[".weight"])
            writer.add_tensor(target, gguf.quantize(weight, stored), raw_dtype=stored)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model_id")
    parser.add_argument("out", type=Path)
    parser.add_argument("--type", choices=TYPES, default="f16")
    arguments = parser.parse_args()
    export(arguments.model_id, arguments.out, arguments.type)
