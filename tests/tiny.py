"""Tiny random models and a tokenizer that need no download."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VOCABULARY = 420
CHAT = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
QUESTION = "Which river flows through the old town?"
DOCUMENTS = [
    {"title": "Bridges", "text": "The town has seven stone bridges and a market hall."},
    "The river Olm flows through the old town, past the mill.",
    {"title": "Weather", "text": "Winters are long and dry in the hills."},
    "A railway reached the valley in 1883.",
]

# Large weights, a small softcap and short windows make mistakes show.
_SHAPE = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 4096,
}
_ALTERNATING = {"sliding_window": 24, "layer_types": ["sliding_attention", "full_attention"] * 2}
FAMILIES = {
    "llama": _SHAPE,
    "mistral": {**_SHAPE, "sliding_window": 48},
    "qwen2": _SHAPE,
    "qwen3": _SHAPE,
    "gemma2": {**_SHAPE, **_ALTERNATING, "attn_logit_softcapping": 0.5},
    "gemma3_text": {**_SHAPE, **_ALTERNATING, "query_pre_attn_scalar": 5},
    "phi3": {**_SHAPE, "sliding_window": 64},
    "gpt2": {"n_embd": 32, "n_layer": 4, "n_head": 4, "n_positions": 1024},
}


def tiny_model(family, seed=0, **changes):
    tokens = {"vocab_size": VOCABULARY, "bos_token_id": 0, "eos_token_id": 2, "pad_token_id": 2}
    settings = {**FAMILIES.get(family, _SHAPE), **tokens, "initializer_range": 0.3, **changes}
    torch.manual_seed(seed)
    config = AutoConfig.for_model(family, **settings)
    return AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()


def tiny_tokenizer(chat=True):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    corpus = (
        "Answer the question from the search results below. Some of them may be irrelevant. "
        f"Document Title Question: who was born in and studied at works as {QUESTION} {DOCUMENTS}"
    )
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY - 1,
        special_tokens=["<s>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator([corpus], trainer)
    backend.add_tokens(["<think>"])
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        bos_token="<s>",
        eos_token="<|im_end|>",
        pad_token="<|im_end|>",
        chat_template=CHAT if chat else None,
    )
