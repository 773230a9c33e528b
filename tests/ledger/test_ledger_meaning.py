from pathlib import Path

import numpy as np
import pytest

from midsight.engine import embedder
from midsight.ledger import open_ledger

pytestmark = pytest.mark.real
MAIN = Path(__file__).parent / "main.beancount"


@pytest.mark.parametrize(
    ("phrase", "figure"),
    [
        ("eating out", "83.00 USD"),
        ("petrol", "55.00 USD"),
        ("my cell phone bills", "173.85 USD"),
        ("lunch", "18.00 USD"),
        ("sushi", None),
        ("lyft", None),
        ("a phone case", None),
        ("transportation", None),
    ],
)
def test_an_account_is_taken_for_its_synonym_and_not_for_a_part_or_a_whole(phrase, figure):
    answer = open_ledger(MAIN).ask(f"how much did I spend on {phrase}")
    assert (answer.status == "answered") == bool(figure)
    assert not figure or figure in answer.text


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
