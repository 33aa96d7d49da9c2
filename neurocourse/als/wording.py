"""Features, groups and patterns in readable words."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from neurocourse.als.scale import FEATURE_MAXIMUM

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from neurocourse.als.patterns import Levels

FEATURE_LABELS = {
    "total": "ALSFRS-R total",
    "bulbar": "bulbar score",
    "upper_limb": "upper-limb score",
    "lower_limb": "lower-limb score",
    "trunk": "trunk score",
    "respiratory": "respiratory score",
    "mitos": "MiToS stage",
}
GROUP_DESCRIPTIONS = {
    "SP": "slow progressors",
    "MPb": "moderate progressors, mainly bulbar",
    "MPs": "moderate progressors, mainly spinal",
    "FP": "fast progressors",
}


def describe_group(name: str, count: int, features: Sequence[str]) -> str:
    if name in GROUP_DESCRIPTIONS:
        return GROUP_DESCRIPTIONS[name]
    order = "best function" if FEATURE_MAXIMUM.keys() & features else f"lowest {features[0]}"
    return f"group {name[1:]} of {count}, counted from the {order} at time point 3"


def describe_pattern(shape: NDArray[Any], features: Sequence[str], levels: Levels) -> str:
    """Such as 'From time point 1 to 2, bulbar score stays 12 of 12 and trunk score goes from 8 to 7 of 8.'"""
    times = [time for time, row in enumerate(shape.tolist()) if not all(map(math.isnan, row))]
    phrases = []
    for feature, name in enumerate(features):
        if math.isnan(shape[times[0], feature]):
            continue
        steps = [_level(int(shape[time, feature]), feature, levels) for time in times]
        course = f"stays {steps[0]}" if len(set(steps)) == 1 else f"goes from {' to '.join(steps)}"
        out_of = f" of {FEATURE_MAXIMUM[name]}" if name in FEATURE_MAXIMUM and name != "mitos" else ""
        phrases.append(f"{FEATURE_LABELS.get(name, name)} {course}{out_of}")
    listed = " and ".join([", ".join(phrases[:-1]), phrases[-1]]) if len(phrases) > 1 else phrases[0]
    return f"From time point {times[0] + 1} to {times[-1] + 1}, {listed}."


def _level(level: int, feature: int, levels: Levels) -> str:
    if levels.rounded[feature]:
        return str(level)
    if not math.isnan(grade := levels.grades[feature, level]):
        return f"{grade:g}"
    cuts = levels.cuts[feature]
    if level == 0:
        return f"at most {cuts[0]:.4g}"
    if math.isinf(cuts[level]):
        return f"above {cuts[level - 1]:.4g}"
    return f"between {cuts[level - 1]:.4g} and {cuts[level]:.4g}"
