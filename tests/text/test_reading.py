from datetime import date, timedelta
from random import Random

import pytest
from babel.dates import format_date
from babel.numbers import format_decimal

from midsight.text.languages import ENGLISH, LANGUAGES, Kind, language_of
from midsight.text.reading import read

SPACED = [language for language in LANGUAGES if language.name]


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("Seven", "7"),
        ("two thousand three hundred and five", "2305"),
        ("one million two hundred thousand", "1200000"),
        ("$2.5M", "2500000"),
        ("1,20,000", "120000"),
        ("-$4.50", "-4.5"),
        ("twenty-first", "21th"),
        ("11:45 p.m.", "23:45"),
        ("the 3rd of May, 2001", "(2001, 5, 3)"),
        ("C++", "c++"),
        ("4.10.2", "4.10.2"),
    ],
)
def test_a_value_is_one_term(text, key):
    terms = [term for term in read(text, ENGLISH) if term.kind not in (Kind.FUNCTION, Kind.END)]
    assert [term.key for term in terms] == [key]


@pytest.mark.parametrize("language", SPACED, ids=lambda language: language.code)
def test_dates_and_numbers_are_read_as_a_locale_writes_them(language):
    rng = Random(0)
    for _ in range(30):
        day = date(1900, 1, 1) + timedelta(rng.randrange(50_000))
        for written in (format_date(day, "long", language.code), day.isoformat()):
            assert read(written, language)[0].values == {(day.year, day.month, day.day)}
        number = rng.randrange(10**9) / 100
        (term,) = read(format_decimal(number, locale=language.code), language)
        assert float(term.key) == number


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("who won", "en"),
        ("What does 河流 mean in the poem that he wrote when he was young and in love?", "en"),
        ("Wie viele Säle hat das Museum?", "de"),
        ("Où se trouve le musée de la ville ?", "fr"),
        ("本社はどこですか", "ja"),
        ("总部在哪里", "zh"),
    ],
)
def test_the_language_is_told(text, code):
    assert language_of(text).code == code
