"""Triclusters: patients who agree on some features over consecutive time points.

This is the search of TCtriCluster (Soares et al., after Zhao and Zaki's triCluster). A set of patients
is a Python integer with one bit a patient, so an intersection of thousands is a single operation.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, combinations
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurocourse.errors import InputError

Array = NDArray[Any]
Coherence = Literal["level", "ratio"]
MOST_CANDIDATES = 20_000
_MOST_PAIRS = 4_000_000
_TOO_MANY = "These settings give too many candidate patterns. Raise min_support or choose fewer features."


class Tricluster(NamedTuple):
    times: tuple[int, ...]
    features: tuple[int, ...]
    members: Array
    """Row numbers of its patients."""


class _Block(NamedTuple):
    """Bit sets along the three axes."""

    times: int
    features: int
    patients: int


def mine(
    values: Array,
    missing: Array,
    *,
    min_patients: int,
    coherence: Coherence = "level",
    missing_tolerance: float = 0.0,
    ratio_tolerance: float = 0.01,
    chained: bool = False,
) -> list[Tricluster]:
    """The maximal triclusters of `values` (patients x times x features) over two or more times.

    Only `missing` says which cells are unknown; a zero is a score like any other. With `level`
    coherence the members have the same values, and with `ratio` the same ratios between features.
    A patient who lacks up to the share `missing_tolerance` of a bicluster's features joins it if the
    rest equal a member's. `chained` is for reproducing the authors' output: it also lets each newcomer
    vouch for later rows and counts two gaps as an agreement, so the result depends on the row order.
    """
    if missing.shape != values.shape:
        raise InputError("The mask of missing values must have the shape of the values.")
    values = np.where(missing, np.nan, values)
    absorbing = [missing_tolerance > 0 and bool(np.isnan(plane).any()) for plane in values.swapaxes(0, 1)]

    def biclusters(time: int) -> list[_Block]:
        plane = values[:, time]
        if coherence == "level":
            blocks = _maximal(_level_blocks(values, range(time, time + 1), min_patients))
        else:
            # A bicluster that is too small may yet grow by taking in patients with missing values.
            smallest = 1 if absorbing[time] else min_patients
            blocks = _maximal(_ratio_biclusters(plane, time, min_patients, smallest, ratio_tolerance))
        if absorbing[time]:
            blocks = [_absorb(block, plane, missing_tolerance, chained=chained) for block in blocks]
        return [block for block in blocks if block.patients.bit_count() >= min_patients]

    times = range(values.shape[1])
    if coherence == "level" and not any(absorbing):
        # Searching each span whole spares crossing one time's biclusters with the next's, which can be millions.
        spans = (range(first, last + 1) for first, last in combinations(times, 2))
        candidates: Iterable[_Block] = chain(*(_level_blocks(values, span, min_patients) for span in spans))
    else:
        candidates = _across_time([biclusters(time) for time in times], min_patients)
    found = [
        Tricluster(_positions(block.times), _positions(block.features), _rows(block.patients, len(values)))
        for block in _maximal(candidates)
    ]
    return sorted(found, key=lambda one: (one.times, one.features, -len(one.members)))


def _bits(chosen: Array) -> int:
    return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")


def _rows(bits: int, count: int) -> Array:
    packed = np.frombuffer(bits.to_bytes((count + 7) // 8, "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little"))


def _positions(bits: int) -> tuple[int, ...]:
    return tuple(position for position in range(bits.bit_length()) if bits >> position & 1)


def _level_blocks(values: Array, span: range, min_patients: int) -> Iterator[_Block]:
    """Patients with the same values throughout the span, each set once, with all the features that it shares."""
    everyone = (1 << len(values)) - 1
    courses = []
    for feature in range(values.shape[2]):
        sets = [everyone]
        for column in values[:, span, feature].T:
            distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            levels = [_bits(column == value) for value in distinct[counts >= min_patients]]
            sets = [
                both for one in sets for level in levels if (both := one & level).bit_count() >= min_patients
            ]
        courses += [(1 << feature, patients) for patients in sets]
    times, seen = sum(1 << time for time in span), {everyone}
    pending = [everyone] * (len(values) >= min_patients)
    while pending:
        patients, features = pending.pop(), 0
        for feature, course in courses:
            if (shared := patients & course) == patients:
                features |= feature
            elif shared not in seen and shared.bit_count() >= min_patients:
                seen.add(shared)
                pending.append(shared)
        if features:
            yield _Block(times, features, patients)


def _ratio_biclusters(
    plane: Array, time: int, min_patients: int, smallest: int, tolerance: float
) -> Iterator[_Block]:
    """Patients who share a ratio band on each link of a rising chain of features."""
    count = plane.shape[1]
    bands = {
        (one, other): list(_ratio_bands(plane[:, one], plane[:, other], min_patients, tolerance))
        for one, other in combinations(range(count), 2)
    }
    pending = [_Block(1 << time, 1 << feature, (1 << len(plane)) - 1) for feature in range(count)]
    while pending:
        block = pending.pop()
        end = block.features.bit_length() - 1
        for feature in range(end + 1, count):
            for band in bands[end, feature]:
                if (shared := block.patients & band).bit_count() >= smallest:
                    pending.append(_Block(block.times, block.features | 1 << feature, shared))
                    yield pending[-1]


def _ratio_bands(one: Array, other: Array, min_patients: int, tolerance: float) -> Iterator[int]:
    """Sets of patients whose ratios of two features lie within a factor of 1 + tolerance, fullest first."""
    # A zero has no ratio, but patients with no function left in either feature are alike.
    if (both_zero := (one == 0) & (other == 0)).sum() >= min_patients:
        yield _bits(both_zero)
    rows = np.flatnonzero((one > 0) & (other > 0))
    ratios = np.round(other[rows] / one[rows], 6)
    order = np.argsort(ratios, kind="stable")
    rows, ratios = rows[order], ratios[order]
    reach = np.searchsorted(ratios, ratios * (1 + tolerance), side="right")
    stretches = [(0, len(rows))]
    while stretches:
        low, high = stretches.pop()
        sizes = np.minimum(reach[low:high], high) - np.arange(low, high)
        if sizes.max(initial=0) < min_patients:
            continue
        start = low + int(sizes.argmax())
        stop = start + int(sizes.max())
        # Widen each end while the outermost `min_patients` ratios still fit the tolerance.
        while stop < high and reach[stop - min_patients] > stop:
            stop += 1
        while start > low and reach[start - 1] >= start - 1 + min_patients:
            start -= 1
        chosen = np.zeros(len(one), bool)
        chosen[rows[start:stop]] = True
        yield _bits(chosen)
        stretches += [(low, start), (stop, high)]


def _absorb(block: _Block, plane: Array, tolerance: float, *, chained: bool) -> _Block:
    """Add the patients who have few gaps on the block's features and otherwise equal one of its members."""
    cells = plane[:, _positions(block.features)]
    known = (~np.isnan(cells)).sum(axis=1)
    cells = np.where(np.isnan(cells), np.inf, cells)
    width = cells.shape[1]
    waiting = np.flatnonzero((known > 0) & (known < width) & (width - known <= tolerance * width))
    joins = np.zeros(len(plane), bool)
    vouchers = [(-1, cell) for cell in set(map(tuple, cells[_rows(block.patients, len(plane))].tolist()))]
    while vouchers and len(waiting):
        row, voucher = vouchers.pop()
        accepted = ((cells[waiting] == voucher).sum(axis=1) == known[waiting]) & (waiting > row)
        newcomers, waiting = waiting[accepted], waiting[~accepted]
        joins[newcomers] = True
        if chained:
            # Of equal newcomers the earliest vouches for all that the others could.
            earliest = {tuple(cells[row]): row for row in newcomers[::-1].tolist()}
            vouchers += [(row, cell) for cell, row in earliest.items()]
    return block._replace(patients=block.patients | _bits(joins))


def _across_time(per_time: list[list[_Block]], min_patients: int) -> Iterator[_Block]:
    """Intersections of one bicluster at each of two or more consecutive times."""
    ending_here: list[_Block] = []
    for biclusters in per_time:
        if len(ending_here) * len(biclusters) > _MOST_PAIRS:
            raise InputError(_TOO_MANY)
        # Whatever lies within another block now will still do so when both have grown longer.
        longer = _fullest(
            _Block(earlier.times | later.times, features, shared)
            for earlier in ending_here
            for later in biclusters
            if (features := earlier.features & later.features)
            and (shared := earlier.patients & later.patients).bit_count() >= min_patients
        )
        yield from longer
        ending_here = longer + biclusters


def _fullest(candidates: Iterable[_Block]) -> list[_Block]:
    """Without those whose patients are all in another block of the same times and features."""
    kept: dict[tuple[int, int], list[int]] = {}
    count = 0
    for times, features, patients in candidates:
        others = kept.setdefault((times, features), [])
        if not any(patients & other == patients for other in others):
            count -= len(others)
            others[:] = [*(other for other in others if patients & other != other), patients]
            if (count := count + len(others)) > MOST_CANDIDATES:
                raise InputError(_TOO_MANY)
    return [_Block(*axes, patients) for axes, patient_sets in kept.items() for patients in patient_sets]


def _maximal(candidates: Iterable[_Block]) -> list[_Block]:
    """The blocks that lie within no other on all three axes, in an order fixed by their content."""
    distinct = _fullest(candidates)
    kept: dict[tuple[int, int], list[int]] = {}
    # Largest first, so that whatever could contain a block has been seen before it.
    for block in sorted(distinct, key=lambda one: (sum(axis.bit_count() for axis in one), one), reverse=True):
        if not any(
            block.patients & patients == block.patients
            for (times, features), patient_sets in kept.items()
            if block.times & times == block.times and block.features & features == block.features
            for patients in patient_sets
        ):
            kept.setdefault((block.times, block.features), []).append(block.patients)
    return [_Block(*axes, patients) for axes, patient_sets in kept.items() for patients in patient_sets]
