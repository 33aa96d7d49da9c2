"""The search for the most probable partition under a Dirichlet-process mixture of Gaussian processes.

A sweep draws each cluster's curve and share, reassigns everybody, and refits every cluster. People moving
one by one are slow to open or close a cluster, so every few sweeps clusters are also merged or split
wherever that raises the posterior. The last sweeps take the best choice in place of a draw.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from neurocourse.mogp.courses import Courses
from neurocourse.mogp.process import FIRST_GUESS, Floats, Process, Rows, fit, tune
from neurocourse.outcome import Progress, ignore_progress

_PEOPLE_PER_CLUSTER = 50
_MOST_INITIAL_CLUSTERS = 20
_RESHAPE_EVERY = 5
_SAMPLED_SHARE = 0.8
_RULED_OUT = 1e6  # Finite, so that someone whom every cluster rules out still joins the likeliest.


@dataclass(frozen=True)
class Cluster:
    members: Rows
    process: Process


@dataclass(frozen=True)
class Mixture:
    clusters: list[Cluster]
    """Largest first."""
    trace: list[tuple[int, float]]
    """After each sweep, the number of clusters and the log posterior."""

    @property
    def log_posterior(self) -> float:
        return max(score for _, score in self.trace)


def published_alpha(people: int) -> float:
    """The concentration that Ramamoorthy et al. give a cohort of this size."""
    return max(1, round(people / _PEOPLE_PER_CLUSTER)) / math.log10(people)


def labels_of(clusters: Sequence[Cluster]) -> Rows:
    labels = np.empty(sum(len(cluster.members) for cluster in clusters), dtype=np.intp)
    for label, cluster in enumerate(clusters):
        labels[cluster.members] = label
    return labels


def tuned(courses: Courses, members: Rows, scale: int = FIRST_GUESS) -> Cluster:
    return Cluster(members, tune(courses.timeline, *courses.of(members), scale))


def log_posterior(clusters: Sequence[Cluster], alpha: float) -> float:
    """Of the data, the hyperparameters and the partition together, with the curves integrated out."""
    people = sum(len(cluster.members) for cluster in clusters)
    return _worth(clusters, alpha) + math.lgamma(alpha) - math.lgamma(alpha + people)


def _worth(clusters: Sequence[Cluster], alpha: float) -> float:
    """The terms that these clusters add to the log posterior."""
    return sum(math.log(alpha) + math.lgamma(len(c.members)) + c.process.log_posterior for c in clusters)


def affinities(
    courses: Courses,
    clusters: Sequence[Cluster],
    threshold: float | None,
    rng: np.random.Generator | None = None,
) -> Floats:
    """People by clusters: log odds of membership, from posterior means or, given `rng`, from draws."""
    sizes = np.array([len(cluster.members) for cluster in clusters])
    curves = np.column_stack([cluster.process.curve(courses.timeline, rng) for cluster in clusters])
    scores = courses.log_likelihoods(curves, np.array([cluster.process.noise for cluster in clusters]))
    scores += np.log(sizes if rng is None else rng.gamma(sizes))
    if threshold is not None:
        scores[courses.first_visit_excess(curves) > threshold] -= _RULED_OUT
    return scores


def search(
    courses: Courses,
    *,
    alpha: float,
    sweeps: int,
    threshold: float | None,
    seed: int,
    progress: Progress = ignore_progress,
) -> Mixture:
    """The most probable partition that any sweep ended in."""
    rng = np.random.default_rng(seed)
    count = min(math.ceil(len(courses) / _PEOPLE_PER_CLUSTER), _MOST_INITIAL_CLUSTERS)
    by_pace = np.argsort(courses.rates_of_decline(), kind="stable")
    best = clusters = [tuned(courses, np.sort(members)) for members in np.array_split(by_pace, count)]
    trace: list[tuple[int, float]] = []
    for sweep in range(sweeps):
        if sweep % _RESHAPE_EVERY == 1:
            clusters = [tuned(courses, cluster.members, cluster.process.scale) for cluster in clusters]
            merged = _merge(courses, clusters, alpha)
            clusters = [part for cluster in merged for part in _split(courses, cluster, alpha)]
        clusters = _reassign(courses, clusters, threshold, rng if sweep < _SAMPLED_SHARE * sweeps else None)
        score = log_posterior(clusters, alpha)
        if all(score > earlier for _, earlier in trace):
            best = clusters
        trace.append((len(clusters), score))
        progress((sweep + 1) / sweeps)
    return Mixture(sorted(best, key=lambda cluster: -len(cluster.members)), trace)


def _refitted(courses: Courses, members: Rows, like: Cluster) -> Cluster:
    return Cluster(members, fit(courses.timeline, *courses.of(members), like.process.scale))


def _reassign(
    courses: Courses, clusters: list[Cluster], threshold: float | None, rng: np.random.Generator | None
) -> list[Cluster]:
    scores = affinities(courses, clusters, threshold, rng)
    if rng is None:
        labels = scores.argmax(axis=1)
    else:
        below = softmax(scores, axis=1).cumsum(axis=1)[:, :-1]
        labels = (below < rng.random((len(courses), 1))).sum(axis=1)
    return [_refitted(courses, np.flatnonzero(labels == k), clusters[k]) for k in np.unique(labels)]


def _merge(courses: Courses, clusters: list[Cluster], alpha: float) -> list[Cluster]:
    """Offer each cluster to the other one whose curve suits its members best."""
    scores = affinities(courses, clusters, None)
    untouched, merged = dict(enumerate(clusters)), []
    for own, cluster in enumerate(clusters):
        suits = scores[cluster.members].mean(axis=0)
        suits[own] = -np.inf
        other = int(suits.argmax())
        if own != other and own in untouched and other in untouched:
            union = _refitted(courses, np.union1d(cluster.members, clusters[other].members), clusters[other])
            if _worth([union], alpha) > _worth([cluster, clusters[other]], alpha):
                merged.append(union)
                del untouched[own], untouched[other]
    return [*untouched.values(), *merged]


def _split(courses: Courses, cluster: Cluster, alpha: float) -> list[Cluster]:
    """Try parting those above the curve, those who drift upwards from it, and the one it fits worst."""
    members = cluster.members
    times, values = courses.of(members)
    sizes = courses.sizes[members]
    person = np.repeat(np.arange(len(members)), sizes)
    residuals = values - cluster.process.curve(courses.timeline)[times]
    years = courses.timeline.years[times]
    from_middle = years - (np.bincount(person, years) / (sizes - 1))[person]
    misfit = np.bincount(person, residuals**2 - cluster.process.noise)
    options = [[cluster]]
    for leaves in (
        np.bincount(person, residuals) > 0,
        np.bincount(person, residuals * from_middle) > 0,
        misfit == misfit.max(),
    ):
        if 0 < leaves.sum() < len(members):
            options.append([_refitted(courses, members[side], cluster) for side in (leaves, ~leaves)])
    return max(options, key=lambda parts: _worth(parts, alpha))
