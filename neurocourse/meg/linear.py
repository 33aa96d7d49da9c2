"""The linear model of group, condition and window in each region: a split-plot analysis of variance."""

import numpy as np
import pandas as pd
from scipy import special
from scipy.linalg import helmert

from neurocourse.cosinor.inference import false_discovery_rates
from neurocourse.meg.sample import Flags, Floats, Sample


def amplitudes(sample: Sample) -> Floats:
    """By person, region, condition and window: the log of the root mean square over the region's channels.

    The two kinds of sensor are averaged as logs, in which their units are only a constant.
    """
    logs = []
    for channels in sample.regions.values():
        kinds = sample.sensors[channels]
        squares = np.ma.masked_invalid(sample.values[..., channels] ** 2)
        own = (
            np.ma.log(
                np.ma.stack([squares[..., kinds == kind].mean(axis=-1) + 1e-12 for kind in np.unique(kinds)])
            )
            / 2
        )
        logs.append(own.filled(own.mean(axis=1, keepdims=True).filled(0)).mean(axis=0))
    return np.stack(logs, axis=1)


def _tests(scores: Floats, positive: Flags) -> list[dict[str, float]]:
    """For a person's contrasts: whether their mean is zero, and whether it differs by group."""
    first, second = scores[positive].mean(axis=0), scores[~positive].mean(axis=0)
    left = scores - np.where(positive[:, None], first, second)
    scatter, contrasts, freedom = left.T @ left, scores.shape[1], len(scores) - 2
    error, weight = np.trace(scatter), 1 / (1 / positive.sum() + 1 / (~positive).sum())
    # Greenhouse and Geisser's, for unequal correlations.
    epsilon = error**2 / (contrasts * (scatter**2).sum())
    found = []
    for effect in (first + second, first - second):
        squares = weight * effect @ effect
        ratio = squares * freedom / error
        p_value = special.fdtrc(epsilon * contrasts, epsilon * contrasts * freedom, ratio)
        degrees = {"df_effect": contrasts, "df_error": contrasts * freedom, "epsilon": epsilon}
        found.append(
            {"f": ratio, **degrees, "partial_eta_squared": squares / (squares + error), "p_value": p_value}
        )
    return found


def effects(logs: Floats, sample: Sample) -> pd.DataFrame:
    conditions, windows = (helmert(count, full=True) for count in logs.shape[2:])
    within = {
        "": np.kron(conditions[:1], windows[:1]),
        "condition": np.kron(conditions[1:], windows[:1]),
        "window": np.kron(conditions[:1], windows[1:]),
        "condition × window": np.kron(conditions[1:], windows[1:]),
    }
    rows = []
    for at, region in enumerate(sample.regions):
        for name, contrasts in within.items():
            if len(contrasts):
                alone, by_group = _tests(logs[:, at].reshape(len(logs), -1) @ contrasts.T, sample.positive)
                rows += [{"region": region, "effect": name, **alone}] if name else []
                rows.append({"region": region, "effect": f"group × {name}" if name else "group", **by_group})
    table = pd.DataFrame(rows)
    table["q_value"] = table.groupby("effect")["p_value"].transform(
        lambda own: false_discovery_rates(own.to_numpy())
    )
    return table


def differences(logs: Floats, positive: Flags) -> dict[str, Floats]:
    """For each cell, the positive group's amplitude over the other's, with Welch's 95% interval."""
    groups = [logs[among].reshape(among.sum(), -1) for among in (positive, ~positive)]
    variances = [group.var(axis=0, ddof=1) / len(group) for group in groups]
    gap, error = groups[0].mean(axis=0) - groups[1].mean(axis=0), np.sqrt(variances[0] + variances[1])
    freedom = error**4 / sum(
        each**2 / (len(group) - 1) for each, group in zip(variances, groups, strict=True)
    )
    half = special.stdtrit(freedom, 0.975) * error
    return {
        "ratio": np.exp(gap),
        "ratio_low": np.exp(gap - half),
        "ratio_high": np.exp(gap + half),
        "ratio_q_value": false_discovery_rates(2 * special.stdtr(freedom, -np.abs(gap / error))),
    }
