import pytest
from result_types import faults, module_of, record_faults, summary_faults

from midsight.workflows import finishing


@pytest.fixture(scope="module", autouse=True)
def _results_have_their_types():
    """Checks the summary, the records and the units of every run that these tests make."""
    summarize = finishing._summarize

    def checked(store, **options):
        summary = summarize(store, **options)
        assert summary_faults(summary) + record_faults(store.folder, summary) == []
        if (study := summary["study"]) != "length":
            kind = module_of("audit" if study == "tune" else study).Asked
            assert faults([unit for _, unit in store.results()], list[kind]) == []
        return summary

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(finishing, "_summarize", checked)
        yield
