"""People's totals against time since onset, in the form that the mixture reads."""

import numpy as np
from scipy.sparse import csr_array

from neurocourse.als.scale import MAXIMUM
from neurocourse.mogp.process import Floats, Rows, Timeline


class Courses:
    """Standardised totals, person after person. Each course starts with full function at onset."""

    def __init__(
        self, person: Rows, years: Floats, totals: Floats, standard: tuple[float, float] | None = None
    ) -> None:
        """Visits come sorted by person (0, 1, 2 ...) and time. `standard` is a mean and SD to reuse."""
        firsts = np.flatnonzero(np.diff(person, prepend=-1))
        anchored = np.insert(totals, firsts, MAXIMUM["total"])
        self.standard = standard or (float(anchored.mean()), float(anchored.std()))
        self.values = (anchored - self.standard[0]) / self.standard[1]
        distinct, self.times = np.unique(np.insert(years, firsts, 0), return_inverse=True)
        self.timeline = Timeline(distinct)
        self.sizes = np.bincount(person) + 1
        edges = np.concatenate([[0], np.cumsum(self.sizes)])
        self.starts = edges[:-1]
        self.last_years = distinct[self.times[edges[1:] - 1]]
        self._seen = csr_array((np.ones(len(self.times)), self.times, edges))
        self._scored = csr_array((self.values, self.times, edges))
        self._squares = np.add.reduceat(self.values**2, self.starts)

    def __len__(self) -> int:
        return len(self.sizes)

    def of(self, people: Rows) -> tuple[Rows, Floats]:
        """These people's places on the timeline, and their values."""
        sizes = self.sizes[people]
        rows = np.repeat(self.starts[people] - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
        return self.times[rows], self.values[rows]

    def log_likelihoods(self, curves: Floats, noises: Floats) -> Floats:
        """People by curves, given a column of `curves` over the timeline and a noise variance for each."""
        per_visit = (curves**2 / noises + np.log(2 * np.pi * noises)) / 2
        scores: Floats = self._scored @ (curves / noises)
        scores -= self._seen @ per_visit
        scores -= np.outer(self._squares, 0.5 / noises)
        return scores

    def first_visit_excess(self, curves: Floats) -> Floats:
        """People by curves: how far the first real score lies above the curve."""
        first = self.starts + 1
        return np.asarray(self.values[first, None] - curves[self.times[first]])

    def rates_of_decline(self) -> Floats:
        lost = self.values[self.starts] - self.values[self.starts + self.sizes - 1]
        return np.asarray(lost / self.last_years)
