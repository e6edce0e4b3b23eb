"""Capture tiny random `transformers` models, and compare each row with its sample run alone.

python benchmarks/architectures.py [name ...]

The oracle is a plain forward hook on every module. Sequences are padded on the right, and then on
the left. An architecture is "right", "refused" by an error, or "WRONG".
"""

import argparse
import copy
import sys
import warnings
from collections import Counter
from contextlib import ExitStack

import numpy as np
import torch
import transformers as hf
from torch.nn.utils.rnn import pad_sequence

import bettilens as bl

ARCHITECTURES = {
    "encoder": """albert bert big_bird camembert canine convbert data2vec-text deberta deberta-v2
        distilbert electra ernie esm flaubert fnet funnel ibert layoutlm longformer luke
        megatron-bert mobilebert modernbert mpnet nystromformer rembert roberta roformer squeezebert
        xlm xlm-roberta xlnet""",
    "decoder": """biogpt bloom codegen cohere ctrl falcon falcon_mamba gemma gemma2 gemma3_text gpt2
        gpt_bigcode gpt_neo gpt_neox gptj granite llama mamba mamba2 mistral mixtral mpt olmo olmo2
        openai-gpt opt phi phi3 qwen2 qwen2_moe qwen3 qwen3_moe rwkv stablelm starcoder2 xglm""",
    "encoder-decoder": """bart bigbird_pegasus blenderbot led longt5 m2m_100 marian mbart mt5 mvp
        pegasus pegasus_x plbart switch_transformers t5 umt5""",
    "vision": """beit bit convnext convnextv2 cvt deit dinov2 focalnet mobilenet_v1 mobilenet_v2
        mobilevit poolformer pvt regnet resnet segformer swin swinv2 vit vit_msn yolos""",
    "audio": """data2vec-audio hubert sew unispeech unispeech-sat wav2vec2 wav2vec2-conformer
        wavlm""",
    "spectrogram": "speech_to_text wav2vec2-bert whisper",
}
HEADS = {"decoder": hf.AutoModelForCausalLM, "encoder-decoder": hf.AutoModelForSeq2SeqLM}
TINY = {
    "hidden_size d_model n_embd dim emb_dim embedding_size embedding_dim pooler_hidden_size "
    "word_embed_proj_dim attention_hidden_size input_embedding_size output_embedding_size "
    "entity_emb_size intra_bottleneck_size true_hidden_size output_hidden_size": 16,
    "intermediate_size d_ff dff ffn_dim d_inner hidden_dim encoder_ffn_dim decoder_ffn_dim "
    "moe_intermediate_size shared_expert_intermediate_size": 24,
    "num_hidden_layers num_layers n_layer n_layers encoder_layers decoder_layers "
    "num_decoder_layers "
    "num_attention_heads num_heads n_head n_heads num_key_value_heads encoder_attention_heads "
    "decoder_attention_heads num_experts_per_tok num_conv_pos_embedding_groups": 2,
    "num_experts num_local_experts rotary_dim num_conv_pos_embeddings state_size block_size": 4,
    "head_dim d_kv d_head patch_size attention_window": 8,
    "vocab_size entity_vocab_size decoder_vocab_size num_hash_buckets": 64,
    "max_position_embeddings n_positions max_target_positions": 64,
    "image_size": 32,
    "pad_token_id decoder_start_token_id": 1,
    "bos_token_id eos_token_id forced_eos_token_id": 2,
}
STAGES = {"hidden_sizes": [8, 8, 16, 16], "depths": [1, 1, 1, 1]}
SWIN = {"embed_dim": 8, "depths": [2, 1], "num_heads": [2, 2], "patch_size": 2, "window_size": 4}
SPECIAL = {
    "audio": {"conv_dim": [8, 8], "conv_stride": [5, 4], "conv_kernel": [10, 4]},
    "encoder-decoder": {"decoder_start_token_id": 1},
    "big_bird": {"num_random_blocks": 1, "block_size": 2},
    "bigbird_pegasus": {"num_random_blocks": 1, "block_size": 2},
    "bit": STAGES | {"num_groups": 2},
    "codegen": {"n_head": 4},
    "convnext": STAGES | {"patch_size": 2},
    "convnextv2": STAGES | {"patch_size": 2},
    "cvt": {"embed_dim": [8, 8, 8], "num_heads": [1, 1, 2], "depth": [1, 2, 3]},
    "focalnet": STAGES | {"embed_dim": 8, "patch_size": 2},
    "funnel": {"block_sizes": [1, 1], "architectures": ["FunnelModel"]},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 4},
    "longt5": {"local_radius": 3},
    "mamba2": {"num_heads": 4, "n_groups": 1, "chunk_size": 8},
    "mobilenet_v1": {"depth_multiplier": 0.25},
    "mobilenet_v2": {"depth_multiplier": 0.25},
    "mobilevit": {"hidden_sizes": [8, 8, 8], "neck_hidden_sizes": [8] * 7, "patch_size": 2},
    "poolformer": STAGES,
    "pvt": STAGES | {"num_attention_heads": [1, 1, 2, 2]},
    "regnet": STAGES | {"groups_width": 4},
    "resnet": STAGES,
    "segformer": STAGES | {"num_attention_heads": [1, 1, 2, 2]},
    "speech_to_text": {"conv_channels": 8, "input_feat_per_channel": 10},
    "swin": SWIN,
    "swinv2": SWIN,
    "wav2vec2-bert": {"feature_projection_input_dim": 10},
    "whisper": {"num_mel_bins": 10, "max_source_positions": 15},
    "yolos": {"image_size": [32, 32], "num_detection_tokens": 3},
}
LENGTHS = [13, 30, 6, 21, 9, 21, 17]
TARGET_LENGTHS = [5, 3, 7, 2, 7, 4, 3]
# Whisper runs at one length only, so there a sample alone has its padding, and half as many frames.
FIXED = {"whisper"}


def build(name, kind):
    """A model of this architecture with a few thousand random weights."""
    usual = hf.AutoConfig.for_model(name).to_dict()
    sizes = {key: size for keys, size in TINY.items() for key in keys.split() if key in usual}
    sizes |= SPECIAL.get(kind, {}) | SPECIAL.get(name, {})
    torch.manual_seed(0)
    model = HEADS.get(kind, hf.AutoModel).from_config(hf.AutoConfig.for_model(name, **sizes))
    for weight in model.parameters():  # The usual start is so small that a fault would hardly show.
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=weight[0].numel() ** -0.5)
    return getattr(model, "encoder", model) if name in ("speech_to_text", "whisper") else model


def samples(name, kind):
    """The arguments of each sample alone, without a batch axis."""
    for length, target in zip(LENGTHS, TARGET_LENGTHS, strict=True):
        if kind == "vision":
            yield {"pixel_values": torch.randn(3, 32, 32)}
        elif kind == "audio":
            yield {"input_values": torch.randn(37 * length)}
        elif kind == "spectrogram":
            yield {"input_features": torch.randn(length, 10)}
        else:
            ids = {"input_ids": torch.randint(3, 64, (length,))}
            yield ids | ({"labels": torch.randint(3, 64, (target,))} if "-" in kind else {})


def padded(name, alone, side):
    """The samples as a tokenizer or feature extractor would batch them."""
    batch = {}
    for key in alone[0]:
        parts = [sample[key] for sample in alone]
        value, end = {"labels": (-100, "right"), "input_ids": (1, side)}.get(key, (0, side))
        batch[key] = pad_sequence(parts, True, value, end)
        if key not in ("labels", "pixel_values"):
            ones = [torch.ones(len(part), dtype=torch.long) for part in parts]
            batch["attention_mask"] = pad_sequence(ones, True, 0, side)
    if name in FIXED:
        batch["input_features"] = batch["input_features"].mT
    return batch


@torch.no_grad()
def hooked(model, arguments):
    """The outputs of the modules that run once, the model's own under "", from a fresh copy."""
    model, outputs = copy.deepcopy(model).eval(), {}

    def keep(name, output):
        parts = output.values() if isinstance(output, dict) else output
        parts = [output] if isinstance(output, torch.Tensor) else parts or []
        real = [p for p in parts if torch.is_tensor(p) and p.is_floating_point() and p.ndim]
        outputs.setdefault(name, []).append(real[0].clone() if real else None)

    with ExitStack() as stack:
        for name, module in model.named_modules():
            hook = module.register_forward_hook(lambda _, __, out, name=name: keep(name, out))
            stack.enter_context(hook)
        model(**arguments)
    return {name: calls[0] for name, calls in outputs.items() if len(calls) == 1}


def same_values(row, tensor, lengths):
    """Whether a row has a tensor's values in any order, less any padding that the model added."""
    cuts = [tensor]
    for axis, size in enumerate(tensor.shape):
        cuts += [cut.narrow(axis, 0, n) for cut in cuts for n in lengths if n < size]
    row, scale = np.sort(row), float(tensor.abs().max())
    for cut in cuts:
        if cut.numel() <= len(row):
            filled = np.sort(np.pad(cut.flatten().numpy(), (0, len(row) - cut.numel())))
            if np.allclose(row, filled, rtol=0, atol=1e-6 + 2e-4 * scale):
                return True
    return False


def state(model):
    """All of a model that a capture must leave as it is."""
    modules = [(n, id(m), m.training, sorted(vars(m))) for n, m in model.named_modules()]
    weights = {name: tensor.tolist() for name, tensor in model.state_dict().items()}
    return modules, weights, model.config.to_dict()


def faults(name, kind):
    """What is wrong with the captures of one architecture, and their notes."""
    model = build(name, kind)
    alone, before, found, notes = list(samples(name, kind)), state(model), [], set()
    # Unless it needs its padding, a sample alone is the same for both sides.
    oracle = [
        None if name in FIXED else hooked(model, {k: v[None] for k, v in own.items()})
        for own in alone
    ]
    for side in ("right",) if kind == "vision" else ("right", "left"):
        batch = padded(name, alone, side)
        layers = bl.capture(model, batch)
        output = bl.capture(model, batch, layers=model)
        notes |= {note for note in layers.notes if "alone" in note or "adding" in note}
        for row, sample in enumerate(alone):
            expected, lengths = oracle[row], [len(value) for value in sample.values()]
            if name in FIXED:
                frames = hooked(model, {key: batch[key][[row]] for key in batch})[""]
                expected = {"": frames[:, batch["attention_mask"][row, ::2] > 0]}
            last = expected[""].flatten().numpy()
            got = list(output.values())[-1][row]
            last = np.pad(last, (0, max(0, len(got) - len(last))))
            if got.shape != last.shape or not np.allclose(
                got, last, rtol=0, atol=2e-4 * abs(last).max()
            ):
                found.append(f"the output, padded on the {side}")
            found += [
                f"{layer}, padded on the {side}"
                for layer in layers
                if expected.get(layer) is not None
                and not same_values(layers[layer][row], expected[layer], lengths)
            ]
    return list(dict.fromkeys(found)) + ["the model changed"] * (state(model) != before), notes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="architectures or kinds; by default all")
    parser.add_argument("--notes", action="store_true", help="print what capture says of padding")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    hf.logging.set_verbosity_error()
    outcomes = Counter()
    for kind, names in ARCHITECTURES.items():
        for name in names.split():
            if options.names and not {name, kind} & set(options.names):
                continue
            try:
                wrong, notes = faults(name, kind)
                outcome, detail = ("WRONG", "; ".join(wrong[:4])) if wrong else ("right", "")
            except (ValueError, TypeError) as error:
                outcome, detail, notes = "refused", f"{type(error).__name__}: {error}"[:200], set()
            outcomes[outcome] += 1
            print(
                f"{kind:16}{name:20}{outcome:8}{detail}",
                *notes if options.notes else (),
                flush=True,
            )
    print(f"{outcomes.total()} architectures with transformers {hf.__version__}: {dict(outcomes)}")
    return outcomes["WRONG"] > 0


if __name__ == "__main__":
    sys.exit(main())
