import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

from midsight.studies.audit import sequential
from midsight.studies.audit.bias import shape, spread
from midsight.studies.audit.bounds import Bounds
from midsight.studies.audit.choice import choose_fix
from midsight.studies.audit.verdict import BIASED, FAIR, judge, judge_failures

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/verdict_simulation.py"))
simulate, dip, answers = (SIMULATION[name] for name in ("simulate", "dip", "answers"))
SLOTS = [1, 3, 5, 8, 10]


def test_a_fair_model_is_seldom_called_biased_though_its_curve_is_never_flat():
    found = simulate(400, 40, np.full(5, 0.6))
    assert found["biased"] <= 0.05
    assert found["gap"] > 0.1


def test_a_large_bias_is_found_and_one_at_the_margin_is_not_cleared():
    assert simulate(50, 100, dip(5, 0.7, 0.3))["biased"] >= 0.9
    assert simulate(100, 100, dip(5, 0.7, 0.15))["no-detectable-bias"] <= 0.05


def test_two_slots_give_mcnemars_exact_test():
    table = np.array([[1, 0]] * 14 + [[0, 1]] * 6 + [[1, 1]] * 30, float)
    assert spread(table, 0.15).p == pytest.approx(binomtest(14, 20).pvalue, abs=0.02)


def test_the_number_of_questions_asked_for_is_enough():
    first = judge(answers(np.random.default_rng(1), 40, np.full(5, 0.6)), SLOTS, 15)
    assert first["verdict"] == "too-few-questions"
    found = simulate(60, first["questions_needed"], np.full(5, 0.6))
    assert found["no-detectable-bias"] >= 0.65


@pytest.mark.parametrize(
    ("curve", "questions", "alone", "closed", "verdict", "cause"),
    [
        ([1, 0, 0, 0, 1], 19, 1, 0, "too-few-questions", None),
        ([1, 1, 1, 1, 1], 5, 0, 0, "too-few-questions", None),
        ([1, 0, 0, 0, 1], 20, 1, 0, "biased", None),
        ([1, 1, 1, 1, 1], 20, 1, 0, "no-detectable-bias", None),
        ([0, 0, 0, 0, 0], 50, 0, 0, "invalid", "fails-with-gold-alone"),
        ([1, 1, 1, 1, 1], 50, 1, 1, "invalid", "needs-no-documents"),
        ([0, 0, 0, 0, 0], 50, 1, 0, "invalid", "no-slot-works"),
    ],
)
def test_the_rules(curve, questions, alone, closed, verdict, cause):
    table, ones = np.tile(np.array(curve, float), (questions, 1)), np.ones(questions)
    found = judge(table, SLOTS, 15, alone=alone * ones, closed=closed * ones)
    assert (found["verdict"], found["cause"]) == (verdict, cause)


@pytest.mark.parametrize(
    ("curve", "name"),
    [
        ([8, 4, 3, 4, 7], "lost-in-the-middle"),
        ([8, 5, 3, 3, 3.5], "primacy"),
        ([2, 2, 3, 5, 9], "recency"),
        ([2, 5, 8, 5, 2], "best-in-the-middle"),
        ([5, 9, 1, 9, 5], "uneven"),
        ([5, 9], "recency"),
    ],
)
def test_shapes(curve, name):
    assert shape(np.array(curve) / 10) == name


def test_failures_void_a_run_only_when_they_follow_the_slot_or_are_many():
    failed = np.random.default_rng(0).random((100, 5)) < 0.03
    assert judge_failures(failed, SLOTS) is None
    failed[:25, 2] = True
    assert judge_failures(failed, SLOTS)["cause"] == "failures-by-slot"
    assert judge_failures(np.ones((30, 5), bool), SLOTS)["cause"] == "failures"


def test_the_luckiest_of_many_useless_fixes_is_seldom_recommended():
    rng, names = np.random.default_rng(0), ["none", *"abcdefgh"]
    chosen = [choose_fix({fix: rng.random(50) < 0.5 for fix in names})["fix"] for _ in range(200)]
    assert np.mean([fix != "none" for fix in chosen]) <= 0.05


def test_a_cheap_fix_that_does_as_well_is_chosen():
    scores = {"none": np.arange(50) % 2, "slow": np.ones(50), "quick": np.ones(50)}
    choice = choose_fix(scores, {"none": 1, "slow": 9, "quick": 1})
    assert (choice["fix"], choice["chosen_on"], choice["gain"]["n"]) == ("quick", 20, 30)
    assert "cheap" in choice["reason"]
    assert choose_fix({fix: found[:19] for fix, found in scores.items()})["fix"] == "none"


@pytest.mark.parametrize("scores", SIMULATION["GRADED"])
def test_intervals_of_graded_scores_cover_the_truth(scores):
    assert SIMULATION["coverage"](400, scores, 50) >= 0.93


def test_a_small_audit_keeps_a_fix_that_works_and_gives_up_one_that_harms():
    assert SIMULATION["kept"](50, 35) == 1
    assert choose_fix({"none": np.ones(40), "bad": np.zeros(40)}, given="bad")["fix"] == "none"
    scores = {"none": np.zeros(40), "old": np.arange(40) % 2, "new": np.ones(40)}
    assert choose_fix(scores, given="old")["fix"] == "new"
    assert choose_fix(scores, barred=["new"])["fix"] == "old"
    assert choose_fix(scores | {"old": np.arange(40) > 0}, given="old")["fix"] == "old"


def test_until_sure_is_quick_to_catch_a_dip_and_seldom_wrong():
    found = simulate(30, 500, dip(5, 0.7, 0.3), sure=True)
    assert found["biased"] == 1
    assert np.mean([calls for _, calls in found["calls"]]) < 350
    found = simulate(30, 500, np.full(5, 0.7), sure=True)
    assert found["no-detectable-bias"] >= 0.9
    assert np.mean([calls for _, calls in found["calls"]]) < 1400


def test_a_bet_on_a_true_claim_seldom_wins_however_long_it_runs():
    leads = np.random.default_rng(0).choice([-1, 1 / 9], (300, 1000), p=[0.1, 0.9])
    assert (sequential.capital(leads, 0).max(0) >= 25).mean() <= 0.04
    for sign in (1, -1):
        at_margin = 0.15 + sign * 0.85 * leads
        assert sequential.ruled_out(at_margin, 0.15, 0.15).mean() <= 0.05


def unsure(table, where, alike=False):
    text = np.where(where, alike, 0).astype(int)
    return Bounds(np.where(where, 0, table), np.where(where, 1, table), text)


@pytest.mark.parametrize("until_sure", [False, True])
def test_no_grading_of_the_unsure_overturns_a_verdict_that_is_given(until_sure):
    rng, given = np.random.default_rng(0), set()
    for _ in range(25):
        table = answers(rng, 120, dip(3, 0.97, rng.choice([0, 0.1, 0.3])))
        where = rng.random(table.shape) < rng.choice([0.005, 0.02, 0.2])
        name = judge(unsure(table, where), [1, 2, 3], 15, until_sure=until_sure)["verdict"]
        given.add(name)
        for grades in ([1, 0, 1], [0, 1, 0], [1, 1, 0]) if name in (BIASED, FAIR) else ():
            graded = np.where(where, grades, table)
            assert judge(graded, [1, 2, 3], 15, until_sure=until_sure)["verdict"] == name
    assert given >= {BIASED, FAIR, "invalid"}


def test_one_unsure_reply_in_every_slot_has_one_grade():
    table, where = np.ones((60, 5)), np.tile(np.arange(60)[:, None] < 20, 5)
    assert judge(unsure(table, where, alike=True), SLOTS, 15)["verdict"] == FAIR
    assert judge(unsure(table, where), SLOTS, 15)["cause"] == "unsure"
