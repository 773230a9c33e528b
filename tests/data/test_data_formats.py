"""Files as tools write them. Those in files/ follow each tool's fields, with invented content."""

import csv
import datetime
import json
import random
from pathlib import Path

import openpyxl
import pytest

from midsight.core.errors import InputError
from midsight.core.types import Document, Example, Turn, as_history
from midsight.data.load import load_examples
from midsight.data.tables.columns import NAMES
from midsight.data.tables.formats.registry import FORMATS

FILES = Path(__file__).parent / "files"
Q, A = "When does the last ferry leave Skerrow?", "21:40"
DOCUMENTS = [
    "The first ferry leaves Skerrow at 06:20 on weekdays.",
    "The last freight boat leaves the mainland at 18:15.",
    "The last ferry leaves Skerrow at 21:40 all year round.",
    "The waiting room at Skerrow closes after the final departure.",
]
GOLD = DOCUMENTS[2]
OTHERS = ["Dogs travel free.", "A bicycle costs 3.50.", "Cars cost 28 pounds."]
HOPS = [
    "Calder Yard was founded by Orla Venn in 1921.",
    "The Petrel is a ferry that was built at Calder Yard.",
]
EARLIER = (Turn("user", "Is there a ferry?"), Turn("assistant", "Yes."))


def texts(example):
    return [document.text for document in example.documents]


def gold(example):
    return sorted(example.documents[index].text for index in example.gold)


def first(data, **options):
    return load_examples(data, **options).examples[0]


def said(*pairs):
    return [{"role": role, "content": content} for role, content in pairs]


@pytest.mark.parametrize(
    "name",
    [
        *("messages-system.jsonl", "joined-context.csv", "langsmith.jsonl", "langfuse.json"),
        *("promptfoo.csv", "deepeval.csv", "sheet.xlsx"),
    ],
)
def test_tools_give_the_same_question(name):
    data = load_examples(FILES / name)
    example = data.examples[0]
    assert (example.question, example.answers, texts(example)) == (Q, (A,), DOCUMENTS)
    assert [(e.answers, e.gold) for e in data.examples] == [
        ((A,), (2,)),
        (("3.50",), (1,)),
        (("Pier House",), (3,)),
    ]


@pytest.mark.parametrize("name", ["messages-user.jsonl", "reply-log.jsonl"])
def test_a_logged_reply_is_not_the_truth(name):
    data = load_examples(FILES / name)
    assert data.examples[0] == Example(Q, tuple(map(Document, DOCUMENTS)))
    assert "reply" in data.notes[0]


@pytest.mark.parametrize("name", ["musique.jsonl", "ragas-hops.jsonl", "multihop-rag.json"])
def test_every_hop_is_gold_and_no_copy_is_mined(name):
    example = first(FILES / name)
    assert gold(example) == HOPS
    assert [sum(hop in text for text in texts(example)) for hop in HOPS] == [1, 1]


def test_gold_that_was_found_by_its_answer_is_not_labelled():
    assert load_examples(FILES / "musique.jsonl").labelled
    found = load_examples(FILES / "longbench.jsonl")
    assert (found.labelled, load_examples(found, documents=3).labelled) == (False, False)


def test_what_is_particular_to_each_set():
    assert first(FILES / "musique.jsonl").answers == ("Orla Venn", "O. Venn")
    assert first(FILES / "longbench.jsonl").documents[0] == Document(HOPS[0], "Calder Yard")
    assert load_examples(FILES / "multihop-rag.json").left_out == {
        "a null_query, which no document answers": 1
    }
    revenue = load_examples(FILES / "financebench.jsonl").examples[1]
    assert gold(revenue) == ["Statement of Income (in millions)\nNet revenue\n1,577\n1,490"]
    rgb = first(FILES / "rgb.json")
    assert (rgb.answers, gold(rgb), sorted(texts(rgb))) == (
        (A, "9:40 pm"),
        [GOLD],
        sorted(DOCUMENTS),
    )
    assert load_examples(FILES / "chat-history.jsonl").examples[2].history == (
        Turn("user", "I left my coat on board. Do you keep lost property?"),
        Turn("assistant", "Yes, we do."),
    )


@pytest.mark.parametrize("as_given", [False, True])
def test_a_beir_query_is_not_its_own_distractor(as_given):
    examples = load_examples(FILES / "beir-self", documents=11, as_given=as_given).examples
    assert [(len(e.documents), e.question in texts(e)) for e in examples] == [(11, False)] * 3


@pytest.mark.parametrize("path", sorted(FILES.glob("*.json*")), ids=lambda path: path.name)
def test_a_file_gives_the_same_as_a_sheet_of_its_rows(tmp_path, path):
    text = path.read_text(encoding="utf-8")
    rows = json.loads(text) if text[0] == "[" else [*map(json.loads, text.splitlines())]
    with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)  # cells in Python's spelling, as pandas writes them
    assert load_examples(tmp_path / "a.csv").examples == load_examples(path).examples


@pytest.mark.parametrize("adapter", FORMATS, ids=lambda adapter: adapter.__name__)
def test_a_field_that_only_shares_a_name_with_a_format_is_harmless(adapter):
    plain = {"question": Q, "answers": [A], "documents": DOCUMENTS}
    own = {"qas", "orderedkvrecords", "evidencetext", "assert", "answeraliases"}
    for mark in set(adapter.MARKS).difference(own, *NAMES.values(), ["=question"]):
        example = first([{**plain, mark: "some words"}])
        assert (example.question, example.answers, gold(example)) == (Q, (A,), [GOLD]), mark


def numbered(form, joint="\n\n"):
    return lambda docs: joint.join(form.format(n, text) for n, text in enumerate(docs, 1))


JOINS = {
    "blank": "\n\n".join,
    "windows": "\r\n\r\n".join,
    "rule": "\n\n---\n\n".join,
    "equals": "\n=====\n".join,
    "brackets": numbered("[{}] {}"),
    "tight": numbered("[{}] {}", "\n"),
    "named": numbered("Document {}: {}", "\n"),
    "source": numbered("[Source {}]\n{}", "\n---\n"),
    "heading": numbered("### Chunk {}\n{}"),
    "bold": numbered("**Excerpt {}:** {}"),
    "tags": numbered('<doc id="{}">\n{}\n</doc>', "\n"),
    "list": numbered("{}. {}", "\n"),
    "bullets": lambda docs: "\n".join(f"- {text}" for text in docs),
    "json": json.dumps,
}
PROMPTS = {
    "system": [("system", "Be brief.\n\nContext:\n{d}"), ("user", "{q}")],
    "developer": [("developer", "<context>\n{d}\n</context>\nCite."), ("user", "Question: {q}")],
    "user": [("system", "Be brief."), ("user", "## Context\n{d}\n\n## Question\n{q}")],
    "question first": [("user", "Be brief.\nQuestion: {q} \nContext: {d} \nAnswer:")],
    "introduced": [("user", "Answer from the following context:\n{d}\n\nQuestion: {q}\n")],
    "no label": [("user", "Context:\n{d}\n\n{q}")],
    "tagged": [("user", "<documents>\n{d}\n</documents>\n\n<question>{q}</question>")],
    "no heading": [("user", "Be brief.\n\n{d}\n\nQuestion: {q}\nHelpful Answer:")],
    "tool": [("user", "{q}"), ("assistant", None), ("tool", "{d}")],
}


def log(prompt, join):
    return [
        {
            "messages": said(
                *((role, text and text.format(q=question, d=join(docs))) for role, text in prompt),
                ("assistant", "18:15"),
            )
        }
        for question, docs in ((Q, DOCUMENTS), ("What does a bicycle cost?", OTHERS))
    ]


@pytest.mark.parametrize("join", JOINS)
@pytest.mark.parametrize("prompt", PROMPTS)
def test_documents_are_cut_out_of_any_usual_prompt(prompt, join):
    example = first(log(PROMPTS[prompt], JOINS[join]), as_given=True)
    assert example == Example(Q, tuple(map(Document, DOCUMENTS)))


@pytest.mark.parametrize(
    ("prompt", "join"),
    [
        ([("system", "Sources:\n{d}\n\nNever guess."), ("user", "{q}")], "brackets"),
        ([("system", "You help.\n\nBe brief.\n\n{d}"), ("user", "{q}")], "blank"),
        ([("system", "Rules:\n1. Be brief.\n2. Cite.\n\n{d}"), ("user", "{q}")], "named"),
        (
            [
                (
                    "user",
                    "Context information is below.\n------\n{d}\n------\nGiven the context "
                    "information, answer the query.\nQuery: {q}\nAnswer: ",
                )
            ],
            "blank",
        ),
    ],
)
def test_instructions_are_no_documents(prompt, join):
    example = first(log(prompt, JOINS[join]), as_given=True)
    assert (example.question, texts(example)) == (Q, DOCUMENTS)


@pytest.mark.parametrize("join", JOINS)
def test_any_texts_survive_being_joined_in_a_cell(join):
    rng = random.Random(0)
    vocabulary = ["pier", "[2]", "Document", "1:", "a|b", "-", "é", "<b>", "Question:", "3."]
    lists = [
        [" ".join(["A", *rng.choices(vocabulary, k=5)]) for _ in range(rng.randint(2, 12))]
        for _ in range(30)
    ]
    rows = [{"question": f"{n}?", "context": JOINS[join](docs)} for n, docs in enumerate(lists)]
    assert [*map(texts, load_examples(rows, as_given=True).examples)] == lists


def test_single_line_breaks_are_named_with_the_options_that_settle_them():
    whole = "\n".join(DOCUMENTS)
    rows = [{"question": Q, "context": whole}]
    for columns, expected in (
        (None, [whole]),
        ("passage=context", [whole]),
        ("lines=context", list(DOCUMENTS)),
    ):
        data = load_examples(rows, columns=columns, as_given=True)
        assert texts(data.examples[0]) == expected
        assert any("--columns lines=context" in note for note in data.notes) == (not columns)


def test_a_passage_of_several_paragraphs_can_stay_whole():
    whole = "\n\n".join(DOCUMENTS)
    for fields, columns in (
        ({"context": whole}, "passage=context"),
        ({"context": whole, "title": "Ferries"}, None),
        ({"passage": whole}, None),
    ):
        assert texts(first([{"question": Q, **fields}], columns=columns, as_given=True)) == [whole]


@pytest.mark.parametrize(
    "history",
    [
        said(("system", "Be brief."), ("user", "Is there a ferry?"), ("assistant", "Yes.")),
        said(("user", "Is there a ferry?"), ("assistant", "Yes."), ("user", Q), ("assistant", A)),
        [["Is there a ferry?", "Yes."]],
        [("human", "Is there a ferry?"), ("ai", "Yes.")],
        [{"question": "Is there a ferry?", "answer": "Yes."}],
        [{"from": "human", "value": "Is there a ferry?"}, {"from": "gpt", "value": "Yes."}],
        [
            {"type": t, "data": {"content": c}}
            for t, c in [("human", EARLIER[0].content), ("ai", "Yes.")]
        ],
        "User: Is there a ferry?\nAssistant: Yes.",
    ],
)
def test_histories(history):
    assert first([{"question": Q, "documents": DOCUMENTS, "history": history}]).history == EARLIER


def test_earlier_messages_are_the_history_without_their_documents():
    messages = said(
        ("user", "Context:\nOld text.\n\nQuestion: Is there a ferry?"),
        ("assistant", "Yes."),
        ("user", [{"type": "text", "text": Q}]),
        ("assistant", "18:15"),
    )
    row = {"request": {"messages": messages}, "documents": DOCUMENTS, "answer": "18:15"}
    assert first([row]) == Example(Q, tuple(map(Document, DOCUMENTS)), history=EARLIER)


def test_a_history_changes_the_digest_and_survives_a_second_load():
    plain = load_examples([Example(Q, DOCUMENTS, (A,))])
    talked = load_examples([Example(Q, DOCUMENTS, (A,), history=EARLIER)])
    assert plain.digest() == "680f75568681130c"  # stored runs resume by it
    assert talked.digest() != plain.digest()
    assert first(talked, documents=2).history == EARLIER


@pytest.mark.parametrize(
    ("history", "message"),
    [
        ("Hello", "must be a list"),
        (["Hello"], "Message 0 is a str without a role"),
        (said(("narrator", "Hello")), "role 'narrator'"),
        ([{"role": "user", "text": "Hello"}], "no 'content'"),
        (said(("user", 7)), "must be a string"),
        (said(("user", [{"type": "image_url"}])), "not text"),
    ],
)
def test_a_bad_history_is_named(history, message):
    with pytest.raises(InputError, match=message):
        as_history(history)


INPUTS = {"question": Q, "contexts": DOCUMENTS}


@pytest.mark.parametrize(
    ("row", "answers"),
    [
        ({"inputs": INPUTS, "outputs": {"output": A}}, (A,)),
        ({"inputs": INPUTS, "outputs": {"answer": "18:15"}, "run_type": "chain"}, ()),
        ({"inputs": INPUTS, "outputs": {"answer": "1"}, "reference_outputs": {"answer": A}}, (A,)),
        ({"inputs": {"question": Q}, "outputs": {"answer": A, "documents": DOCUMENTS}}, (A,)),
        ({"inputs.question": Q, "inputs.contexts": DOCUMENTS, "outputs.answer": A}, (A,)),
        ({"input": INPUTS, "expectedOutput": {"answer": A, "why": "It says so."}}, (A,)),
        ({"input": INPUTS, "output": {"answer": "18:15"}}, ()),
        ({"input": INPUTS}, ()),
        ({"input": Q, "input_prompt": "Be brief.", "contexts": DOCUMENTS}, ()),
        ({"question": Q, "documents": DOCUMENTS, "answer": "1", "usage": {"total_tokens": 9}}, ()),
        ({"question": Q, "documents": DOCUMENTS, "answer": "1", "meta": {"latency": 9}}, ()),
        ({"vars": INPUTS, "assert": [{"type": "contains-any", "value": [A, "x"]}]}, (A, "x")),
        ({**INPUTS, "__expected": A}, (A,)),
        ({**INPUTS, "__expected": f"icontains-any: {A}, 9:40"}, (A, "9:40")),
        ({**INPUTS, "__expected1": "is-json", "__expected2": f"equals:{A}"}, (A,)),
        ({**INPUTS, "__expected": "not-contains: 18:15"}, ()),
        ({**INPUTS, "__expected": f"llm-rubric: says {A}"}, ()),
        ({**INPUTS, "__expected": f"similar(0.8): {A}"}, ()),
    ],
)
def test_what_counts_as_the_truth(row, answers):
    example = first([row], as_given=True)
    assert (example.question, example.answers, texts(example)) == (Q, answers, DOCUMENTS)


def test_the_flag_that_a_note_suggests_works():
    run = {"inputs": INPUTS, "outputs": {"output": A}, "latency": 1}
    for data in ([run], FILES / "reply-log.jsonl"):
        flag = load_examples(data).notes[0].rpartition("--columns ")[2].rstrip(".")
        assert first(data, columns=flag).answers in ((A,), ("18:15",))
    assert first(FILES / "promptfoo.csv", columns="answers=__expected").answers == (A,)


@pytest.mark.parametrize(
    "row",
    [
        {"query": Q, "answer": [["6:20 am", "06:20"], A]}
        | {"positive": [[DOCUMENTS[0]], [GOLD]], "negative": OTHERS},
        {**INPUTS, "__expected": f"contains-all: 06:20, {A}"},
    ],
)
def test_several_answers_that_are_all_needed(row):
    example = first([row])
    assert (example.answers, example.match) == (("06:20", A), "all")
    assert gold(example) == [DOCUMENTS[0], GOLD]


@pytest.mark.parametrize(
    "columns",
    [
        "question=call.ask,answers=call.labels.-1,documents=results.hit.words",
        "question=Call.Ask,answers=call.labels.1,documents=results[].hit.words",
    ],
)
def test_columns_take_dotted_paths(columns):
    hits = [{"hit": {"words": text}} for text in DOCUMENTS]
    row = {"call": json.dumps({"ask": Q, "labels": ["x", A]}), "results": hits}
    example = first([row], columns=columns)
    assert (example.question, example.answers, texts(example)) == (Q, (A,), DOCUMENTS)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"messages": said(("system", "Be brief."), ("user", Q))}, "No message holds documents"),
        ({"messages": said(("user", "Context:\nOne.\n\nTwo."))}, "no question that can be told"),
        ({"question": Q, "context": "[1] a\n[2] b\n[1] c"}, r"'context': Two lines .*\[1\]"),
        ({"input": Q, "retrieval_context": "a|| b |\n|---|"}, "'retrieval_context' holds a table"),
        ({**INPUTS, "chat_history": ["Hello", "Hi"]}, "who speaks.*'chat_history'"),
        ({"input": {"frage": Q}, "documents": DOCUMENTS}, "no question.*'input.frage'"),
    ],
)
def test_what_is_ambiguous_is_refused_by_name(row, message):
    with pytest.raises(InputError, match=f"index 0.*{message}"):
        load_examples([row])


def test_a_workbook_gives_its_cells_as_they_were_typed(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Questions for the help desk"])
    book.active.append([None, "Question", "Answer", "Context"])
    typed = {
        "21:40": (datetime.time(21, 40), "h:mm"),
        "06:20": (datetime.time(6, 20), "hh:mm"),
        "15%": (0.15, "0%"),
        "007": (7, "000"),
        "1901": (1901, "General"),
        "0.3": (0.1 + 0.2, "General"),
        "2025-03-01": (datetime.datetime(2025, 3, 1), "dd/mm/yyyy"),
    }
    for row, (text, (value, style)) in enumerate(typed.items(), 3):
        book.active.append([None, f"{text}?", value, GOLD])
        book.active.cell(row, 3).number_format = style
    book.create_sheet("Hidden", 0).sheet_state = "hidden"
    book.create_sheet("Read me", 0).append(["Input was exported on Monday."])
    book.save(path := tmp_path / "a.xlsx")
    assert [e.answers[0] for e in load_examples(path, as_given=True).examples] == list(typed)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"a\.xlsx is damaged"):
        load_examples(path)


def test_promptfoo_in_capitals_and_with_no_break_spaces():
    listed = json.dumps(["Ferries\xa0sail.", GOLD], separators=(",\xa0", ":"), ensure_ascii=False)
    row = {"QUESTION": Q, "CONTEXT": listed, "__EXPECTED": f"icontains: {A}"}
    (example,) = load_examples([row], as_given=True).examples
    assert (example.answers, texts(example)) == ((A,), ["Ferries\xa0sail.", GOLD])


def test_a_prompt_may_label_its_question_in_any_language():
    content = f"Kontext:\n[1] {OTHERS[0]}\n[2] {GOLD}\n\nFrage: {Q}\nAntwort:"
    row = {"messages": [{"role": "user", "content": content}]}
    (example,) = load_examples([row], as_given=True).examples
    assert (example.question, texts(example)) == (Q, [OTHERS[0], GOLD])


def test_messages_that_are_not_read_are_named():
    row = {"question": Q, "documents": DOCUMENTS, "before": [{"role": "user", "content": "Hi"}]}
    assert any("'before' holds messages" in note for note in load_examples([row]).notes)
    assert load_examples([row], columns="history=before").examples[0].history


def test_lines_are_documents_in_a_column_of_deepeval():
    row = {"input": Q, "retrieval_context": "\n".join(DOCUMENTS)}
    (example,) = load_examples([row], columns="lines=retrieval_context", as_given=True).examples
    assert [document.text for document in example.documents] == DOCUMENTS


@pytest.mark.parametrize("label", ["n/a", ["n/a"], ["#N/A"]])
def test_a_placeholder_is_no_gold_label(label):
    row = {"question": Q, "documents": DOCUMENTS, "gold": label}
    assert load_examples([row], as_given=True).examples[0].gold == ()
