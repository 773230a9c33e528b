import random

import pytest

import midsight
from midsight.core.errors import InputError
from midsight.text.chunking import sentences, split

PIECES = [
    "word ",
    "Valve. ",
    "a",
    "\n",
    "\n\n",
    "# Title\n\n",
    "第一号。",
    " ",
    "1. ",
    "x" * 70,
    "\r\n",
]


@pytest.mark.parametrize("seed", range(5))
def test_chunks_fit_and_lose_only_white_space(seed):
    rng = random.Random(seed)
    for _ in range(100):
        text, size = "".join(rng.choices(PIECES, k=rng.randint(0, 80))), rng.randint(1, 120)
        chunks = split(text, size)
        assert all(0 < len(chunk) <= size for chunk in chunks)
        assert "".join("".join(chunks).split()) == "".join(text.split())


def test_paragraphs_stay_whole_and_headings_stay_with_their_text():
    text = "# Keys\n\nA key costs 5 euros.\n\n## Doors\n\nDoors shut at six. Gates shut at ten.\n"
    assert midsight.split(text, 50) == [
        "# Keys\n\nA key costs 5 euros.",
        "## Doors\n\nDoors shut at six. Gates shut at ten.",
    ]
    assert split(text, 35)[1:] == ["## Doors\n\nDoors shut at six.", "Gates shut at ten."]
    assert split(text.replace("\n", "\r\n"), 35) == split(text, 35)


def test_a_long_table_is_cut_between_rows():
    rows = [f"| room {n} | {n} people |" for n in range(10)]
    assert split("\n".join(rows), 50) == ["\n".join(rows[n : n + 2]) for n in range(0, 10, 2)]


def test_sentences():
    text = '1. Ask A. Roe, e.g. at 3.50 pm. She said "Go." Why?\n\nTitle\n\n好。是。'
    assert sentences(text) == [
        *("1. Ask A. Roe, e.g. at 3.50 pm.", 'She said "Go."', "Why?", "Title", "好。", "是。")
    ]


@pytest.mark.parametrize(
    ("text", "size", "message"),
    [(b"a", 5, "must be a string"), ("a", 0, "above 0"), ("a", 2.5, "whole number")],
)
def test_bad_input(text, size, message):
    with pytest.raises(InputError, match=message):
        split(text, size)
