import pytest


@pytest.fixture(autouse=True)
def no_download(request, monkeypatch):
    """Unless a test is marked `real`, a phrase means only the names that it spells."""
    if not request.node.get_closest_marker("real"):
        monkeypatch.setattr("midsight.ledger.meaning.meant", lambda phrase, roots: {})


@pytest.fixture
def write(tmp_path):
    def write(text):
        path = tmp_path / "books.beancount"
        path.write_text(f'plugin "beancount.plugins.auto_accounts"\n{text}')
        return path

    return write
