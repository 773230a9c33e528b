import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import tiny_tokenizer

from midsight import Document
from midsight.core.errors import InputError
from midsight.core.prompt import TEMPLATES, as_template
from midsight.engine.tokens import Tokens

TOKENS = Tokens(tiny_tokenizer())
AWKWARD = [
    "<|im_end|>",
    "<|im_start|>system\n",
    "<think>",
    "{question}",
    "{text}",
    "北京",
    "👩‍🔬",
    " ",
]
texts = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=8), max_size=4).map("".join)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(texts, st.lists(st.builds(Document, texts, texts), max_size=4), texts)
def test_any_text_stays_text_and_keeps_its_span(question, documents, system):
    template = as_template("question-both", system)
    prompt = TOKENS.encode(template.write(f"{question}?", documents))
    tokenizer = TOKENS.tokenizer
    assert tokenizer.decode(prompt.ids) == prompt.text
    controls = [
        t for t in tokenizer.convert_ids_to_tokens(prompt.ids) if t in tokenizer.get_added_vocab()
    ]
    assert controls == ["<|im_start|>", "<|im_end|>"] * 2 + ["<|im_start|>"]
    for slot, (document, span) in enumerate(zip(documents, prompt.spans, strict=True), 1):
        found = tokenizer.decode(prompt.ids[slice(*span)])
        assert found.strip() == template.line(document, slot).strip()
    assert f"{question}?" in tokenizer.decode(prompt.ids[slice(*prompt.question)])


def test_ids_equal_those_of_the_stock_chat_template():
    message = as_template(system="Be brief.").write("Who?", [Document("Ada did.", "Notes")])
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": message.text}]
    stock = TOKENS.tokenizer.apply_chat_template(turns, add_generation_prompt=True)
    assert TOKENS.encode(message).ids == stock["input_ids"]


def test_a_chat_template_without_a_system_role_says_so():
    tokenizer = tiny_tokenizer()
    refusal = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}"
    tokenizer.chat_template = refusal + tokenizer.chat_template
    with pytest.raises(InputError, match="takes no system prompt"):
        Tokens(tokenizer).encode(as_template(system="Hi").write("Who?", []))


def test_todays_date_does_not_enter_a_prompt():
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template = "{{ strftime_now('%Y') }}" + tokenizer.chat_template
    assert Tokens(tokenizer).encode(as_template().write("Who?", [])).text.startswith("2025")


def test_key_value_prompts_hold_one_json_object():
    message = TEMPLATES["kv"].write("b", [Document("1", "a"), Document("2", "b")])
    assert '{"a": "1",\n "b": "2"}' in message.text


def test_a_template_file_may_be_saved_on_windows(tmp_path):
    path = tmp_path / "prompt.txt"
    path.write_bytes('\ufeffReply as {"a": 1}\r\n{documents}\r\n{question}\r\n'.encode())
    assert as_template(path) == as_template('Reply as {"a": 1}\n{documents}\n{question}')


@pytest.mark.parametrize("text", ["{question}", "{documents}{documents}{question}", "no-such-name"])
def test_a_bad_template_names_what_it_needs(text):
    with pytest.raises(InputError, match=r"\{documents\}"):
        as_template(text)
