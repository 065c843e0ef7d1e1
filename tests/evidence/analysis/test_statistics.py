import numpy
import pytest
from scipy.stats import binomtest, permutation_test
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from bench.intervals import Study, measure
from stillframe._core.evidence.analysis.statistics import (
    clustered_rate,
    conservative_rate,
    holm,
    paired_test,
    wilson_rate,
)


@pytest.mark.parametrize(("won", "tried"), [(0, 1), (0, 10), (10, 10), (19, 20), (537, 560)])
def test_wilson_is_scipys(won, tried):
    rate = wilson_rate(won, tried)
    assert (rate.low, rate.high) == pytest.approx(
        tuple(binomtest(won, tried).proportion_ci(method="wilson"))
    )


def test_no_trials_give_no_rate():
    assert wilson_rate(0, 0) is clustered_rate([(0, 0)]) is clustered_rate([]) is None


def test_many_clusters_widen_the_interval_by_statsmodels_robust_variance():
    runs = [(9, 10), (2, 8), (7, 7), (3, 12), (10, 11), (5, 6)] * 100
    outcomes = [float(step < won) for won, tried in runs for step in range(tried)]
    groups = [run for run, (_, tried) in enumerate(runs) for _ in range(tried)]
    fit = OLS(outcomes, numpy.ones(len(groups))).fit(
        cov_type="cluster", cov_kwds={"groups": groups}
    )
    mean = fit.params[0]
    effective = mean * (1 - mean) / fit.bse[0] ** 2
    rate = clustered_rate(runs)
    expected = proportion_confint(mean * effective, effective, method="wilson")
    assert (rate.low, rate.high) == pytest.approx(expected, abs=0.001)
    assert rate.low < wilson_rate(rate.successes, rate.trials).low - 0.01


def test_runs_of_one_step_are_independent_trials():
    assert clustered_rate([(1, 1)] * 7 + [(0, 1)] * 3) == wilson_rate(7, 10)


def test_ten_perfect_runs_count_as_ten_trials():
    assert clustered_rate([(50, 50)] * 10).low == pytest.approx(wilson_rate(10, 10).low)


@pytest.mark.parametrize(("won", "tried"), [(1, 3), (2, 3), (7, 10), (11, 12)])
def test_the_conservative_interval_of_single_trials_is_scipys_corrected_wilson(won, tried):
    rate = conservative_rate([(1, 1)] * won + [(0, 1)] * (tried - won))
    expected = binomtest(won, tried).proportion_ci(method="wilsoncc")
    assert (rate.low, rate.high) == pytest.approx(tuple(expected))


def test_one_cluster_says_no_more_than_one_trial():
    rate = clustered_rate([(50, 100)])
    assert (rate.low, rate.high) == (0, 1)


@pytest.mark.parametrize(
    "study",
    [
        Study(runs=3, rate=0.7, steps=(20, 20), correlation=0.3),
        Study(runs=6, rate=0.8, steps=(2, 40), correlation=0.6),
        Study(runs=12, rate=0.9, steps=(2, 40), correlation=None),
        Study(runs=3, rate=0.95, steps=(1, 1), correlation=0),
    ],
)
def test_the_interval_keeps_its_95_percent_where_the_uncorrected_one_does_not(study):
    uncorrected, ours = measure(study, 1000)
    assert uncorrected.coverage < 0.93
    assert ours.coverage >= 0.95
    assert ours.width < 2.5 * uncorrected.width


def test_holm_is_statsmodels():
    p_values = [0.03, 0.001, 0.5, 0.012, 0.03, 1.0, 0.011]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
    assert holm([]) == []


@pytest.mark.parametrize(("first", "second"), [(0, 0), (5, 0), (6, 0), (3, 12), (130, 100)])
def test_single_steps_give_mcnemars_test(first, second):
    found = paired_test([(1, 0)] * first + [(0, 1)] * second + [(0, 0)] * 9)
    expected = mcnemar([[9, first], [second, 0]], exact=True).pvalue
    assert found.p == pytest.approx(expected, rel=0.01)
    assert found.differ == (expected < 0.05)


def test_runs_give_scipys_permutation_test():
    runs = [(4, 0), (1, 2), (3, 0), (0, 0), (5, 1), (2, 2), (0, 1), (6, 0)]
    leads = [one - other for one, other in runs]
    expected = permutation_test([leads], numpy.sum, permutation_type="samples").pvalue
    assert paired_test(runs).p == pytest.approx(expected)


def test_one_lopsided_run_does_not_tell_two_models_apart():
    assert not paired_test([(40, 0), (0, 0), (0, 0)]).differ
