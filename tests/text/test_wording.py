from midsight.data.load import load_examples
from midsight.text.wording import counted


def test_only_one_is_singular():
    assert [counted(n, "file") for n in (0, 1, 1200)] == ["0 files", "1 file", "1,200 files"]
    assert counted(2, "try", "tries") == "2 tries"


def test_short_data_is_noted_without_a_number_that_the_user_never_gave():
    rows = [{"question": "Who?", "answers": ["Ada"], "documents": ["Ada did.", "It rains."]}]
    for retrieved in (False, True):
        notes = load_examples(rows, questions=20, retrieved=retrieved).notes
        assert "The data gives only 1 question." in notes
