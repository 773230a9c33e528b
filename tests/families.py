"""A tiny random model of any family that the installed transformers lists."""

import dataclasses

import torch
from tiny import VOCABULARY
from transformers import CONFIG_MAPPING, AutoModelForImageTextToText
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from midsight.engine.loading import auto_class

CAUSAL = list(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES)
MOST_WEIGHTS = 20_000_000

# A size goes to each config that has an option of that name. Windows, chunks and sparse choices
# are shorter than the prompts, so that a path which ignored them would show.
_SIZES = {
    0: "bos_token_id decoder_start_token_id num_nextn_predict_layers num_kv_shared_layers",
    1: "n_group topk_group mamba_n_groups n_groups first_k_dense_replace num_dense_layers "
    "n_shared_experts",
    2: "eos_token_id pad_token_id num_experts_per_tok moe_topk moe_k top_k_experts "
    "experts_per_token num_experts_per_token linear_num_key_heads o_groups depth",
    4: "num_hidden_layers num_layers n_layer n_layers decoder_layers num_decoder_layers "
    "encoder_layers "
    "num_attention_heads n_head n_heads num_heads attention_heads decoder_attention_heads "
    "encoder_attention_heads num_decoder_attention_heads num_key_value_heads num_experts "
    "num_local_experts n_routed_experts moe_num_experts zero_expert_num linear_num_value_heads "
    "linear_num_heads index_n_heads swa_num_attention_heads swa_num_key_value_heads",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim mamba_n_heads mamba_num_heads mamba_d_state "
    "state_size ssm_state_size hidden_size_per_layer_input laurel_rank",
    16: "head_dim global_head_dim swa_head_dim v_head_dim kv_channels d_kv dim_head d_head "
    "kv_lora_rank q_lora_rank o_lora_rank index_head_dim linear_key_head_dim linear_head_dim "
    "linear_value_head_dim mamba_d_head mamba_head_dim mamba_chunk_size chunk_size",
    24: "sliding_window sliding_window_size attention_chunk_size attention_window_size index_topk "
    "keep_window_size window_size",
    64: "hidden_size n_embd d_model embed_dim emb_dim embedding_size word_embed_proj_dim lru_width "
    "intermediate_size intermediate_size_mlp moe_intermediate_size shared_intermediate_size d_ff "
    "shared_expert_intermediate_size ffn_dim ffn_hidden_size expert_ffn_hidden_size dff dim_ff "
    "decoder_ffn_dim encoder_ffn_dim d_inner out_hidden_size dense_intermediate_size "
    "moe_shared_expert_intermediate_size input_embedding_size output_embedding_size "
    "shared_experts_intermediate_size hidden_size_global",
    VOCABULARY: "vocab_size vocab_size_per_layer_input unpadded_vocab_size",
    2048: "max_position_embeddings n_positions max_seq_len max_target_positions",
}
_SMALL = {name: size for size, names in _SIZES.items() for name in names.split()}
_SMALL |= {"is_decoder": True, "initializer_range": 0.1}

_ROPE = {"rope_type": "default", "rope_theta": 1e4}
_QWEN4 = {"indexer_n_heads": 2, "indexer_kv_heads": 1, "indexer_head_dim": 16}
_ZAMBA = {"layers_block_type": ["mamba", "hybrid"] * 2}
# What a family needs besides, to be consistent at this size and to have each kind of its layers.
_OWN = {
    "bamba": {"attn_layer_indices": [1, 3]},
    "blt": {"encoder_hash_byte_group_vocab": 64},
    "cohere_compass_text": {
        "rope_parameters": {"full_attention": {**_ROPE, "mrope_section": [3, 3, 2]}}
    },
    "dbrx": {"attn_config": {"kv_n_heads": 4, "rope_theta": 1e4, "clip_qkv": 8.0}},
    "dory": {"n_input_layers": 1, "n_recurrent_layers": 2, "n_output_layers": 1},
    "dots3_note_text": {
        "swa_num_attention_heads": 4,
        "swa_num_key_value_heads": 4,
        "swa_q_lora_rank": 16,
        "swa_kv_lora_rank": 16,
    },
    "emu3": {"vocabulary_map": {"<image>": 3, "<|extra_200|>": 4}},
    "falcon_h1": {"mamba_d_ssm": 128},
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "granitemoehybrid": {"layer_types": ["mamba", "attention"] * 2},
    "inkling2_loop_text": {
        "loop_layer_index_start": 1,
        "loop_layer_index_end": 3,
        "n_layers_per_attn_res_block": 1,
    },
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "kolibri1_1": {"index_num_heads": 1},
    "lfm2": {"layer_types": ["conv", "full_attention"] * 2},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "longcat_flash": {"head_dim": 8},
    "mamba2": {"num_heads": 8},
    "minimax_m3_vl_text": {"layer_types": ["full_attention", "minimax_m3_sparse"] * 2},
    "mimo_v2_flash": {"num_key_value_heads": 2, "head_dim": 24},
    # Its mask has no window and its cache has one, so past it stock disagrees with itself.
    "moshi": {"sliding_window": 2048},
    "prophetnet": {"pad_token_id": 0, "num_encoder_layers": 4},
    "qwen4_exp_text": {**_QWEN4, "indexer_budget": 24, "indexer_compress_ratio": 4},
    "reformer": {"axial_pos_embds": False, "attn_layers": ["local"] * 4},
    "t5": {"decoder_start_token_id": 0},
    "xlstm": {"hidden_size": 256},
    "xmod": {"default_language": "en_XX"},
    "zamba": _ZAMBA,
    "zamba2": _ZAMBA,
    "zaya": {"num_experts_per_tok": 1},
}


def _settings(kind):
    names = {field.name for field in dataclasses.fields(kind)}
    settings = {name: size for name, size in _SMALL.items() if name in names}
    if "qk_rope_head_dim" in names:  # the head's width then follows from its parts
        settings.pop("head_dim", None)
    if "layer_types" in names and len(kinds := list(dict.fromkeys(kind().layer_types or ()))) > 1:
        settings["layer_types"] = (kinds * 2)[:4]  # else a kind that comes every sixth is lost
    for name in kind.sub_configs:
        if (part := getattr(kind(), name, None)) is not None:
            settings[name] = {"model_type": part.model_type, **_settings(type(part))}
    return settings | _OWN.get(kind.model_type, {})


def tiny_family(family, **changes):
    """With its vision tower, if it has one, as its checkpoints do."""
    kind = CONFIG_MAPPING[family]
    config = kind(**_settings(kind) | changes)
    if family in CAUSAL:
        config.is_encoder_decoder = False
    sees = kind in AutoModelForImageTextToText._model_mapping
    auto = AutoModelForImageTextToText if sees else auto_class(config)
    with torch.device("meta"):
        empty = auto.from_config(config)
    if (count := sum(t.numel() for t in (*empty.parameters(), *empty.buffers()))) > MOST_WEIGHTS:
        raise MemoryError(f"A tiny {family} would still hold {count:,} numbers.")
    torch.manual_seed(0)
    return auto.from_config(config).eval()


@torch.no_grad()
def stock_reply(model, ids, count):
    """The new tokens of greedy `generate`, and their summed log-probability."""
    tokens = torch.tensor([ids])
    output = model.generate(
        input_ids=tokens,
        attention_mask=torch.ones_like(tokens),
        max_new_tokens=count,
        do_sample=False,
        forced_eos_token_id=None,
        suppress_tokens=None,
        begin_suppress_tokens=None,
        output_logits=True,
        return_dict_in_generate=True,
    )
    new = output.sequences[0, -len(output.logits) :].tolist()
    return new, float(torch.cat(output.logits).log_softmax(-1).max(-1).values.sum())
