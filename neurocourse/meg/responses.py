"""Averaged responses, whichever kind of file they came from."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurocourse.errors import InputError
from neurocourse.meg.fif import without_identity
from neurocourse.meg.schema import MOST_CONDITIONS, Cleaning, MegParams

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Average:
    label: str
    """What the file calls its condition."""
    trials: int
    data: Floats
    """By channel and time, in T or T/m."""


@dataclass(frozen=True)
class Responses:
    info: Any
    times: Floats
    averages: list[Average]
    cleaning: Cleaning | None = None
    warnings: list[str] = field(default_factory=list)


def condition_names(labels: set[str], info: Any, params: MegParams) -> dict[str, str]:
    """The name of each label that is kept."""
    shown = {
        label: "".join(filter(str.isprintable, without_identity(label, info))).strip()[:100] or "unnamed"
        for label in sorted(labels)
    }
    if (wanted := params.names) is not None:
        kept = {label: wanted[name] for label, name in shown.items() if name in wanted}
        if not kept:
            raise InputError(
                f"conditions: the file has none of these. It has {', '.join([*shown.values()][:40])}."
            )
        shown = kept
    if len(set(shown.values())) > MOST_CONDITIONS:
        raise InputError(f"The file has over {MOST_CONDITIONS} conditions. Choose some with `conditions`.")
    return shown


def pooled(responses: Responses, params: MegParams) -> list[Average]:
    """By name. Averages that share one are pooled by their numbers of trials."""
    names = condition_names({average.label for average in responses.averages}, responses.info, params)
    alike = defaultdict(list)
    for average in responses.averages:
        if average.label in names:
            alike[names[average.label]].append(average)
    found = []
    for name, parts in sorted(alike.items()):
        trials = [part.trials for part in parts]
        data = np.average([part.data for part in parts], 0, trials) if len(parts) > 1 else parts[0].data
        found.append(Average(name, sum(trials), data))
    return found


def from_epochs(epochs: Any, params: MegParams) -> Responses:
    if params.projections:
        epochs.apply_proj()
    data, codes = epochs.get_data(copy=False), epochs.events[:, 2]
    averages = [
        Average(label, int(own.sum()), data.mean(axis=0, where=own[:, None, None]))
        for label, code in epochs.event_id.items()
        if (own := codes == code).any()
    ]
    return Responses(epochs.info, epochs.times, averages)


def from_averages(evokeds: list[Any], params: MegParams) -> Responses:
    evokeds = [
        each.apply_proj() if params.projections else each for each in evokeds if each.kind == "average"
    ]
    if not evokeds:
        raise InputError("The file holds no average, only standard errors or other derived curves.")
    first = evokeds[0]
    if any(
        not np.array_equal(each.times, first.times) or each.ch_names != first.ch_names for each in evokeds
    ):
        raise InputError(
            "The file's averages differ in their times or channels. Send each as a file of its own."
        )
    return Responses(
        first.info, first.times, [Average(each.comment, max(each.nave, 1), each.data) for each in evokeds]
    )
