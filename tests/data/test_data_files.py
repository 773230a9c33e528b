import csv
import gzip
import hashlib
import io
import json
import random
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from midsight.core.errors import InputError
from midsight.core.types import Document, Example
from midsight.data.load import load_examples
from midsight.data.tables import cells, downloads, sources

Q, A = "Who built the mill?", "Ada Röe"
GOLD, OTHER = 'Ada Röe built the mill, "Old Tom".', "The river; it floods."
BOTH = [OTHER, GOLD]
FORMATS = {
    "lost in the middle": {
        "question": Q,
        "answers": [A],
        "ctxs": [{"text": t, "title": "", "isgold": t == GOLD, "score": "1.5"} for t in BOTH],
    },
    "dpr": {
        "question": Q,
        "answers": [A],
        "positive_ctxs": [{"text": GOLD}],
        "hard_negative_ctxs": [{"text": OTHER}],
        "negative_ctxs": [],
    },
    "dpr, retrieved": {
        "question": Q,
        "answers": [A],
        "ctxs": [{"text": t, "has_answer": t == GOLD} for t in BOTH],
    },
    "ragas": {
        "user_input": Q,
        "retrieved_contexts": BOTH,
        "reference_contexts": [GOLD],
        "reference": A,
        "response": "the river",
    },
    "ragas, older": {"question": Q, "contexts": BOTH, "ground_truth": A, "answer": "the river"},
    "hotpot, hub": {
        "question": Q,
        "answer": A,
        "context": {"title": ["River", "Mill"], "sentences": [[OTHER], [GOLD]]},
        "supporting_facts": {"title": ["Mill"], "sent_id": [0]},
    },
    "a column each": {"Query": Q, "Expected Answer": A, "Doc 1": OTHER, "Doc 2": GOLD, "Doc 3": ""},
    "a series": {"question": Q, "answer": A, "context": OTHER, "context.1": GOLD},
    "gold by index": {"question": Q, "answers": A, "documents": BOTH, "gold": 1},
}
CONTAINERS = ["json", "jsonl", "jsonl.gz", "csv", "csv.gz", "tsv", "parquet", "parquet.gz"]


def table(rows, delimiter=",", spell=json.dumps):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerow(rows[0])
    writer.writerows([v if isinstance(v, str) else spell(v) for v in r.values()] for r in rows)
    return text.getvalue()


def save(folder, rows, container="jsonl"):
    kind = container.removesuffix(".gz")
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), buffer := io.BytesIO())
        raw = buffer.getvalue()
    else:
        raw = {
            "json": lambda: json.dumps(rows, indent=1),
            "jsonl": lambda: "\n".join(map(json.dumps, rows)),
            "csv": lambda: table(rows),
            "tsv": lambda: table(rows, "\t", repr),
        }[kind]().encode()
    return write(folder, f"data.{container}", raw if kind == container else gzip.compress(raw))


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def essence(example):
    texts = [document.text for document in example.documents]
    return example.question, example.answers, sorted(texts), [texts[i] for i in example.gold]


EXPECTED = (Q, (A,), sorted(BOTH), [GOLD])


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_in_every_container(tmp_path, name, container):
    [example] = load_examples(save(tmp_path, [FORMATS[name]], container)).examples
    assert essence(example) == EXPECTED


@pytest.mark.parametrize("container", ["json", "csv", "parquet"])
def test_squad_and_synthwiki_are_mined(tmp_path, container):
    paragraphs = [
        {
            "context": GOLD,
            "qas": [{"question": Q, "answers": [{"text": A}], "is_impossible": False}],
        },
        {"context": OTHER, "qas": [{"question": "Why?", "answers": [], "is_impossible": True}]},
    ]
    data = load_examples(save(tmp_path, [{"data": [{"paragraphs": paragraphs}]}], container))
    assert ([*map(essence, data.examples)], data.left_out) == ([EXPECTED], {"no answer": 1})
    rows = [
        {"context": GOLD, "question": Q, "answer": f"{A} | Ada"},
        {"context": OTHER, "question": "What floods?", "answer": "river"},
    ]
    example = load_examples(save(tmp_path, rows, container)).examples[0]
    assert essence(example) == (Q, (A, "Ada"), sorted(BOTH), [GOLD])


def test_hotpot_joins_sentences_and_needs_its_whole_chain():
    context = [["A", ["One.", " Two."]], ["B", ["Yes, three."]], ["C", ["Four."]]]
    rows = [
        {"question": Q, "answer": "yes", "context": context, "supporting_facts": facts}
        for facts in ([["A", 1], ["C", 0]], [["A", 1], ["Z", 0]])
    ]
    data = load_examples(rows)
    [example] = data.examples
    assert (example.documents[0], example.gold) == (Document("One. Two.", "A"), (0, 2))
    assert sum(data.left_out.values()) == 1


@pytest.mark.parametrize("as_given", [False, True])
def test_a_key_value_file_keeps_its_key_and_the_first_pairs(tmp_path, as_given):
    pairs = [[f"k{n}", f"v{n}"] for n in range(9)]
    path = save(tmp_path, [{"ordered_kv_records": pairs, "key": "k7", "value": "v7"}])
    data = load_examples(path, documents=3, as_given=as_given)
    kept = tuple(Document(f"v{n}", f"k{n}") for n in (0, 1, 7))
    assert (data.template, data.examples) == ("kv", (Example("k7", kept, ("v7",), (2,)),))


def report(name):
    def ask(kind, answer, source, paragraphs, scale=""):
        fields = "question answer answer_type answer_from rel_paragraphs scale"
        values = (f"{kind}?", answer, kind, source, paragraphs, scale)
        return dict(zip(fields.split(), values, strict=True))

    return {
        "table": {"table": [["", "2019"], [name, "$  1,452.4"]]},
        "paragraphs": [{"order": n, "text": f"{name} note{n} says part{n}."} for n in (1, 2, 3)],
        "questions": [
            ask("multi-span", ["part1", "part3"], "text", ["1", "3"]),
            ask("arithmetic", -12.6, "table-text", ["2"], "million"),
            ask("count", "2", "table", []),
        ],
    }


def test_tatqa_within_one_report_and_among_many(tmp_path):
    path = save(tmp_path, [report("Tin"), report("Zinc")], "json")
    alone = load_examples(path).examples[:3]
    assert alone[0].documents[0].text == "|  | 2019 |\n| Tin | $ 1,452.4 |"
    assert [(e.kind, e.match, e.answers, e.gold) for e in alone] == [
        ("multi-span", "all", ("part1", "part3"), (1, 3)),
        ("arithmetic", "number", ("-12.6", "-12600000"), (0, 2)),
        ("count", "number", ("2",), (0,)),
    ]
    among = load_examples(path, documents=7).examples[2]
    assert among.question == "In report R001: count?"
    assert [d.title for d in among.documents] == ["Report R001"] * 4 + ["Report R002"] * 3


def test_beir_has_gold_above_zero_and_no_answers(tmp_path):
    lines = [json.dumps({"_id": n, "text": text}) for n, text in enumerate([*BOTH, "Far away."])]
    write(tmp_path, "corpus.jsonl", "\n".join(lines))
    write(tmp_path, "queries.jsonl", json.dumps({"_id": "q", "text": Q}))
    write(tmp_path, "qrels/test.tsv", "query-id\tcorpus-id\tscore\nq\t0\t0\nq\t1\t2\nq\t9\t1\n")
    data = load_examples(tmp_path, documents=2)
    assert [*map(essence, data.examples)] == [(Q, (), sorted(BOTH), [GOLD])]
    assert "unknown query or document: 1" in " ".join(data.notes)


SHEET = {"question": Q, "answers": A, "documents": BOTH}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + table([SHEET], ";"),
        "Questions\nExported on Monday, at noon\n\n" + table([SHEET]) + ",,\n\n",
        "sep=;\n" + table([SHEET], ";").replace("\r\n", "\r"),
        table([SHEET], "|").replace("question", " QUESTION "),
        table([SHEET], spell=lambda value: str(np.array(value))),
        table([SHEET]).replace("\r\n", ",,\r\n") + table([SHEET]).splitlines()[0],
        table([{**SHEET, "log": "x" * 200_000}]),
        "```csv\n" + table([{**SHEET, "gold": "n/a"}]) + "```\n",
        f"| question | answers | documents |\n|---|:--|--:|\n| {Q} | {A} | {BOTH} |\n",
        table([SHEET], spell=lambda value: repr(list(np.array(value)))),
        table(
            [SHEET], spell=lambda v: f"[{', '.join(f'Document(page_content={t!r})' for t in v)}]"
        ),
        table([{**SHEET, "answers": {A}}], spell=repr),
        table([{**SHEET, "answers": {"text": np.array([A], object)}}], spell=repr),
    ],
    ids=[
        *("bom", "title", "hint", "case", "numpy", "padding", "long", "pasted"),
        *("markdown", "scalars", "langchain", "set", "array"),
    ],
)
def test_sheets_as_people_save_them(tmp_path, text):
    assert [*map(essence, load_examples(write(tmp_path, "a.csv", text)).examples)] == [EXPECTED]


@pytest.mark.parametrize("spell", [json.dumps, repr, lambda texts: str(np.array(texts))])
def test_any_list_of_texts_survives_being_a_cell(spell):
    rng = random.Random(0)
    for _ in range(200):
        texts = ["".join(rng.choices("ab 1'\"\\[]{},\né", k=rng.randint(1, 12))) for _ in range(3)]
        assert cells.structured(spell(texts)) == texts


@pytest.mark.parametrize("text", ["[1] Smith et al.", "[Music] Hello", '("a") is a word', "{x}"])
def test_text_that_starts_with_a_bracket_stays_text(text):
    assert cells.structured(text) == text


@pytest.mark.parametrize(
    "columns",
    ["question=Frage, answer=Wahr,contexts=t", {"query": "frage", "truth": "wahr", "docs": "t"}],
)
def test_columns_map_other_names(tmp_path, columns):
    path = save(tmp_path, [{"Frage": Q, "Wahr": A, "t": BOTH, "question": "7"}], "csv")
    assert essence(load_examples(path, columns=columns).examples[0]) == EXPECTED


@pytest.mark.parametrize(
    ("columns", "message"),
    [("answers=nope", "no field 'nope'"), ("colour=x", "not a role"), ("question", "ROLE=NAME")],
)
def test_wrong_columns_are_named(columns, message):
    with pytest.raises(InputError, match=message):
        load_examples([SHEET], columns=columns)


def test_the_answer_of_older_ragas_is_never_the_truth_unless_named():
    rows = [{"question": Q, "contexts": BOTH, "answer": A}]
    data = load_examples(rows)
    assert data.examples[0].answers == ()
    assert "answers=answer" in data.notes[0]
    assert essence(load_examples(rows, columns="answers=answer").examples[0]) == EXPECTED


@pytest.mark.parametrize(("name", "no", "yes"), [("label", 0, 2), ("gold", "no", "Yes")])
def test_a_row_for_each_passage(tmp_path, name, no, yes):
    rows = [{"query": Q, "passage": OTHER, name: no}, {"query": Q, "passage": GOLD, name: yes}]
    [example] = load_examples(save(tmp_path, rows, "csv")).examples
    assert essence(example) == (Q, (), sorted(BOTH), [GOLD])


def numbered(gold, ids=(None,) * 3, **fields):
    texts = zip(ids, [OTHER, GOLD, "Far away."], strict=True)
    documents = [{"id": key, "text": text} for key, text in texts]
    return {"question": Q, "documents": documents, **({"gold": gold} | fields)}


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ([numbered(1, answer=A)], ""),
        ([numbered(1, (0, 1, 2))], ""),
        ([numbered(1)], "no label is 0"),
        ([numbered(2, answer=A)], "positions from 1"),
        ([numbered(2), numbered(3)], "positions from 1"),
        ([numbered(2, (1, 2, 3))], "ids"),
        ([numbered("17", (5, 17, 9))], "ids"),
        ([numbered(0, (2, 0, 1), answer=A)], "ids"),
        ([numbered(None, (2, 0, 1), gold_id=0)], "ids"),
        ([numbered(None, (2, 0, 1), gold_index=1), numbered(None, gold_index=0)], ""),
        ([numbered("b", "abc")], ""),
    ],
)
def test_gold_numbers_are_settled_by_the_whole_file(rows, note):
    data = load_examples(rows, as_given=True)
    assert data.examples[0].gold == (1,)
    assert note in data.notes[0] if note else not data.notes


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([numbered(0, (2, 0, 1))], "index 0: .* gold_id or gold_index"),
        ([numbered(0), numbered(3)], "index 1: The gold 3 names none"),
        ([numbered(1, answer=A), numbered(3, answer=A)], "index 1: The gold 3 names none"),
    ],
)
def test_doubtful_gold_numbers_are_named(rows, message):
    with pytest.raises(InputError, match=message):
        load_examples(rows)


@pytest.mark.parametrize("text", ["One.\nTwo.", "if a:\n\tb()", "year\tsum\n2019\t5"])
def test_a_tsv_cell_may_have_several_lines(tmp_path, text):
    path = write(tmp_path, "a.tsv", table([{"question": Q, "context": text}], "\t"))
    assert load_examples(path, as_given=True).examples[0].documents[0].text == text


def test_a_field_that_may_hold_the_answers_is_named():
    data = load_examples([{"question": Q, "Expected": A, "documents": BOTH}])
    assert "If 'Expected' holds them" in data.notes[0]


def test_rows_in_memory():
    columns = {name: [value] for name, value in SHEET.items()}
    for data in (columns, pa.table(columns), iter([SHEET]), [Example(Q, BOTH, A)]):
        assert essence(load_examples(data).examples[0]) == EXPECTED


def test_a_data_frame_with_gaps():
    pandas = pytest.importorskip("pandas")
    documents = np.array(["It opened in 1901.", OTHER])
    frame = pandas.DataFrame(
        {"question": ["When?", "Why?"], "answers": [1901, None], "documents": [documents] * 2}
    )
    data = load_examples(frame)
    assert (data.examples[0].answers, data.left_out) == (("1901",), {"no answer": 1})


LINE = json.dumps(SHEET) + "\n"
HEAD = 'question,documents\n"Two\nlines",x\n'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", LINE + LINE[:30] + "\n" + LINE, "line 2: .* not valid JSON"),
        ("a.jsonl", LINE + '\n{"documents": []}', "line 3: The row has no question"),
        ("a.jsonl", LINE + '{"question": "Why?"}', "line 2: The row has no documents"),
        ("a.jsonl", LINE + "7", "line 2: A row must be an object"),
        ("a.jsonl", LINE + json.dumps({**SHEET, "gold": 3}), "line 2: .* count from 0"),
        ("a.tsv", 'question\tcontext\na\t"Tom\nb\tc\nd\tis 5"\n', "line 2: .* closed on line 4"),
        ("a.tsv", 'q\tanswer\tcontext\n"a\tb\tc\nd\t5"\te\n', "line 2: .* closed on line 3"),
        ("a.jsonl", json.dumps({**SHEET, "question": "\ud800"}), "line 1: .* surrogate"),
        ("a.json", f"[\n{LINE},\n{LINE}", "line 4: the array never closes"),
        ("a.json", '{"a":' * 40 + "1" + "}" * 40, "line 1: .* 32 levels"),
        ("a.json", "[" * 100_000, "line 1: .* 32 levels"),
        ("a.csv", HEAD + "Why, then?,x\n", "line 4: The row has 3 cells"),
        ("a.csv", HEAD + 'Why?,"open\nHow?,x\n', "line 4: A quotation mark"),
        ("a.csv", HEAD + 'Why?,"[""cut sho"\n', "line 4: .* starts like a list"),
        ("a.csv", (HEAD + "Wo, Zoë?").encode("cp1252"), "line 4: this is not UTF-8"),
        ("a.csv", "question,question\na,b", "line 2: .* given twice"),
        ("a.csv", 'question,answer,context\na,"[b, c]",d', "line 2: .* need quotation marks"),
        ("a.csv", "question,answer,Answer,context\na,b,c,d", "line 2: .* have one name"),
        ("a.csv", "", "holds no questions"),
        ("a.gz", gzip.compress(LINE.encode())[:-9], "ended before"),
        ("a.parquet", "PAR1 and no more", "not a readable Parquet"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_bad_input_names_its_file_and_line(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load_examples(write(tmp_path, name, content))


def test_limits_on_size_and_expansion(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "FREE_EXPANSION", 1000)
    rows = [{**SHEET, "log": "x" * 1000}] * 5000
    for path in (
        write(tmp_path, "a.gz", gzip.compress(bytes(10**6))),
        save(tmp_path, rows, "parquet"),
    ):
        with pytest.raises(InputError, match="expands past the limit"):
            load_examples(path)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(sources.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 1 GiB"):
        load_examples(tmp_path / "huge.csv")


def test_a_public_set_is_checked_and_fetched_once(tmp_path, monkeypatch):
    (tmp_path / "repo").mkdir()
    served = write(tmp_path, "repo/commit/nq.jsonl", LINE)
    public = downloads.PublicSet(
        "repo", "commit", "nq.jsonl", hashlib.sha256(LINE.encode()).hexdigest()
    )
    monkeypatch.setitem(downloads.PUBLIC, "nq", public)
    monkeypatch.setenv("MIDSIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as host:
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(downloads, "HOST", f"http://127.0.0.1:{host.server_port}")
        try:
            served.unlink()
            with pytest.raises(InputError, match="Cannot download nq"):
                load_examples("nq")
            served.write_text(LINE * 2)
            with pytest.raises(InputError, match="checksum"):
                load_examples("nq")
            served.write_bytes(LINE.encode())
            first = load_examples("nq")
            served.unlink()
            assert load_examples("nq") == first
        finally:
            host.shutdown()
    assert (first.name, essence(first.examples[0])) == ("nq", EXPECTED)


def test_reading_imports_no_model_library(tmp_path):
    path = save(tmp_path, [SHEET, {**SHEET, "documents": ["Elsewhere."]}])
    code = (
        "import sys; from midsight.data.load import load_examples;"
        f"load_examples({str(path)!r}, documents=3); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
