"""Accuracy and its kin, with 95% intervals, and tests between two sets of predictions."""

import math

import numpy as np
from scipy import stats

from neurocourse.boosting.kernel import Flags, Places
from neurocourse.boosting.schema import ClassMetrics, Estimate, Metrics, ReflexComparison
from neurocourse.groups.shares import wilson

_DESIGN_EFFECT = 1.5
"""Folds share training rows, so held-out accuracy varies about this much more than a binomial share does."""


def _wilson(hits: int, count: int) -> tuple[float, float, float]:
    low, high = wilson(hits / count, count / _DESIGN_EFFECT)
    return hits / count, float(low), float(high)


def _estimate(values: tuple[float, ...] | None) -> Estimate:
    value, low, high = values or (None, None, None)
    return Estimate(value=value, low=low, high=high)


def _of_class(predicted: Flags, actual: Flags) -> ClassMetrics:
    hits, count, called = int((predicted & actual).sum()), int(actual.sum()), int(predicted.sum())
    either = count + called - hits
    # F1 rises with hits / either, which is a proportion, so it inherits that interval.
    f1 = tuple(2 * share / (1 + share) for share in _wilson(hits, either)) if either else None
    return ClassMetrics(
        count=count,
        recall=_estimate(_wilson(hits, count) if count else None),
        precision=_estimate(_wilson(hits, called) if called else None),
        f1=_estimate(f1),
    )


def _balanced(right: Flags, positive: Flags) -> Estimate:
    """The mean of the two recalls, with their Wilson intervals combined as Newcombe does."""
    if positive.all() or not positive.any():
        return _estimate(None)
    recalls = np.array(
        [_wilson(int(right[among].sum()), int(among.sum())) for among in (positive, ~positive)]
    )
    mean, (below, above) = recalls[:, 0].mean(), np.hypot(*(recalls[:, 1:] - recalls[:, :1])) / 2
    return _estimate((mean, mean - below, mean + above))


def measure(predicted: Flags, positive: Flags, groups: tuple[str, str]) -> Metrics:
    """`groups` names the positive class, then the negative."""
    right = predicted == positive
    accuracy, low, high = _wilson(int(right.sum()), right.size)
    return Metrics(
        accuracy=accuracy,
        accuracy_interval=(low, high),
        balanced_accuracy=_balanced(right, positive),
        classes={groups[0]: _of_class(predicted, positive), groups[1]: _of_class(~predicted, ~positive)},
    )


def mcnemar_p(right: Flags, other_right: Flags) -> float:
    """Exact and two-sided."""
    only_one, only_other = int((right & ~other_right).sum()), int((other_right & ~right).sum())
    return min(1.0, 2 * float(stats.binom.cdf(min(only_one, only_other), only_one + only_other, 0.5)))


def compare_reflexes(tbr_right: Flags, hbr_right: Flags, tests: list[Places]) -> ReflexComparison:
    differences = np.round([hbr_right[test].mean() - tbr_right[test].mean() for test in tests], 12)
    doubtful = ~(tbr_right & hbr_right)
    counts = [[int(right[doubtful].sum()), int((~right).sum())] for right in (tbr_right, hbr_right)]
    odds_ratio, fisher_p = stats.fisher_exact(counts)
    differ = (tbr_right != hbr_right).any()
    pair = tbr_right[doubtful].astype(int), hbr_right[doubtful].astype(int)
    return ReflexComparison(
        tbr_accuracy=tbr_right.mean(),
        hbr_accuracy=hbr_right.mean(),
        only_tbr_right=(tbr_right & ~hbr_right).sum(),
        only_hbr_right=(hbr_right & ~tbr_right).sum(),
        mcnemar_p=mcnemar_p(tbr_right, hbr_right),
        # The paper's 0.10 lies below what five folds can give exactly: it is the normal approximation.
        wilcoxon_p=stats.wilcoxon(differences, method="asymptotic").pvalue if differences.any() else 1.0,
        mann_whitney_p=stats.mannwhitneyu(*pair, method="asymptotic").pvalue if differ else 1.0,
        fisher_p=fisher_p,
        fisher_odds_ratio=odds_ratio if math.isfinite(odds_ratio) else None,
    )
