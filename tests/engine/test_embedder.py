import numpy as np
import pytest

from midsight.engine import embedder


@pytest.mark.real
def test_the_encoders_agree_with_transformers():
    import torch
    from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

    texts, others = ["eating out", "a much longer café bill, 2024"], ["restaurant", "x"]
    with torch.no_grad():
        inputs = AutoTokenizer.from_pretrained(embedder.EMBEDDER)(texts[0], return_tensors="pt")
        mean = AutoModel.from_pretrained(embedder.EMBEDDER)(**inputs).last_hidden_state[0].mean(0)
        tokenizer = AutoTokenizer.from_pretrained(embedder.ENTAILER)
        model = AutoModelForSequenceClassification.from_pretrained(embedder.ENTAILER)
        logits = model(**tokenizer(others, texts, padding=True, return_tensors="pt")).logits
    np.testing.assert_allclose(embedder.embed(texts)[0], mean / mean.norm(), atol=2e-3)
    expected = logits.softmax(-1)[:, model.config.label2id["entailment"]]
    ours = embedder.entailment(list(zip(others, texts, strict=True)))
    np.testing.assert_allclose(ours, expected, atol=5e-3)
