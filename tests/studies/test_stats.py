import numpy as np
import pytest
from scipy import stats as reference

from midsight.studies import stats


@pytest.mark.parametrize(("right", "n"), [(0, 20), (7, 20), (99, 100), (50, 50)])
def test_a_proportion_of_coin_flips_is_wilsons(right, n):
    found = stats.proportion(np.arange(n) < right)
    expected = reference.binomtest(right, n).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_mean_and_spearman_agree_with_scipy():
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    found = stats.mean([*x, np.nan])
    expected = reference.ttest_1samp(x, 0).confidence_interval()
    assert (found.low, found.high, found.n) == pytest.approx((*expected, 30))
    ranks, plain = stats.spearman(x, y), reference.spearmanr(x, y)
    assert ranks["rho"] == pytest.approx(plain.statistic)
    assert ranks["p"] == pytest.approx(plain.pvalue, abs=0.03)
    assert stats.spearman([1, 1, 1], [1, 2, 3])["rho"] is None


def test_repeating_a_question_adds_no_certainty():
    right = np.arange(30) < 12
    assert stats.clustered(np.repeat(right, 5), np.repeat(range(30), 5)) == stats.proportion(right)


@pytest.mark.parametrize(("n", "wins", "losses"), [(20, 0.1, 0), (50, 0.3, 0.1), (100, 0.02, 0.02)])
def test_a_paired_interval_keeps_its_coverage(n, wins, losses):
    draws = np.random.default_rng(n).random((1000, n))
    found = [stats.difference(row < wins, row > 1 - losses) for row in draws]
    assert np.mean([e.low <= wins - losses <= e.high for e in found]) >= 0.935


def test_nothing_gives_null_and_a_dash():
    assert stats.proportion([np.nan]).json() == {"value": None, "low": None, "high": None, "n": 0}
    assert stats.percent(stats.proportion([]).json()) == "–"
    assert stats.points(stats.difference([1] * 40, [1] * 40).json()) == "+0 (-7 to +7)"
