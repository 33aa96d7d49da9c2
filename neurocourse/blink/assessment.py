"""From the table `averages` to features, latencies against their limits, and the lesion pattern.

It needs no signal, so a visit's recordings can be merged and assessed wherever their averages are stored.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from neurocourse.blink.conditions import FEATURES, MEASURES, SIDES, Condition, feature_name
from neurocourse.blink.schema import Assessment, Lesion, Limits, Side

Row = dict[str, Any]

LEAST_RESPONSE_RATE = 0.3
"""With fewer responses than this among the kept trials, a component counts as absent."""

_SUMMARIES = {"median": "median_ms", "shortest": "shortest_ms", "average": "onset_ms"}
_OTHER = dict(zip(SIDES, SIDES[::-1], strict=True))
_SITES: dict[Lesion, str] = {
    "afferent": "trigeminal nerve",
    "efferent": "facial nerve",
    "pontine": "pons",
    "medullary": "lateral medulla",
}


class Check(NamedTuple):
    """A row of the table `latencies`."""

    measure: str
    side: str | None
    """Of the shock."""
    value_ms: float | None
    limit_ms: float | None
    status: str


def _known(value: float | None) -> bool:
    return value is not None and not math.isnan(value)


def _weighted(rows: list[Row], column: str, weight: str) -> float | None:
    pairs = [(row[column], row[weight]) for row in rows if _known(row[column]) and row[weight]]
    return round(sum(v * w for v, w in pairs) / sum(w for _, w in pairs), 4) if pairs else None


def merge_averages(rows: Iterable[Row]) -> list[Row]:
    """One row per condition, eye and component. Repeated ones are weighted by their numbers of trials."""
    names = (*Condition._fields, "eye", "component")
    groups = defaultdict(list)
    for row in rows:
        if row["kept"]:
            groups[tuple(row[name] if isinstance(row[name], str) else None for name in names)].append(row)
    return [
        dict(zip(names, key, strict=True))
        | {name: sum(row[name] for row in group) for name in ("kept", "responded")}
        | {column: _weighted(group, column, "kept") for column in MEASURES.values()}
        | {
            "median_ms": _weighted(group, "median_ms", "responded"),
            "shortest_ms": min(filter(_known, (row["shortest_ms"] for row in group)), default=None),
        }
        for key, group in groups.items()
    ]


def recorded_features(averages: Iterable[Row]) -> dict[str, float | None]:
    """The features of the conditions that were recorded. None means that the response was absent.

    A size that is unknown, as without a unit, is left out, or the classifier would learn it as an absence.
    """
    return {
        feature_name(measure, row["component"], Condition.of(row), row["eye"]): row[column]
        for row in merge_averages(averages)
        for measure, column in MEASURES.items()
        if row["component"] != "evoked" and (row["component"], measure) != ("R1", "area")
        if row[column] is not None or row["onset_ms"] is None
    }


def _latency(row: Row, limits: Limits) -> float | None:
    return row[_SUMMARIES[limits.summary]] if row["responded"] >= LEAST_RESPONSE_RATE * row["kept"] else None


def _against(measure: str, side: str, value: float | None, limit: float | None) -> Check:
    status = (
        "absent" if value is None else "no limit" if limit is None else "late" if value > limit else "normal"
    )
    return Check(measure, side, value, limit, status)


def _tbr_checks(merged: list[Row], limits: Limits) -> tuple[list[Check], set[tuple[str, str]]]:
    """The checks, and the (component, side of shock) pairs that are absent, late, or later than their twin."""
    latency = {(row["component"], row["side"]): _latency(row, limits) for row in merged}
    checks, bad = [], set()
    for side in SIDES:
        for component, limit in (("R1", limits.r1_ms), ("R2", limits.r2_ms), ("R2c", limits.r2c_ms)):
            if (component, side) not in latency:
                checks.append(Check(component, side, None, limit, "not recorded"))
                continue
            checks.append(_against(component, side, latency[component, side], limit))
            if checks[-1].status != "normal":
                bad.add((component, side))
    twins = [
        (f"{component}, left minus right", None, (component, "left"), (component, "right"), limit)
        for component, limit in (
            ("R1", limits.r1_sides_ms),
            ("R2", limits.r2_sides_ms),
            ("R2c", limits.r2_sides_ms),
        )
    ]
    eyes = [("R2c minus R2", side, ("R2c", side), ("R2", side), limits.r2_eyes_ms) for side in SIDES]
    for measure, shock, first, second, limit in [*twins, *eyes]:
        one, other = latency.get(first), latency.get(second)
        if one is None or other is None:
            checks.append(Check(measure, shock, None, limit, "not compared"))
            continue
        unequal = abs(one - other) > limit
        checks.append(Check(measure, shock, round(one - other, 4), limit, "unequal" if unequal else "normal"))
        if unequal:
            bad.add(first if one > other else second)
    return checks, bad


def _lesion(bad: set[tuple[str, str]]) -> tuple[Lesion, Side] | None:
    sides: tuple[Side, Side] = ("left", "right")
    for side in sides:
        patterns: dict[Lesion, set[tuple[str, str]]] = {
            "afferent": {("R1", side), ("R2", side), ("R2c", side)},
            "efferent": {("R1", side), ("R2", side), ("R2c", _OTHER[side])},
            "pontine": {("R1", side)},
            "medullary": {("R2", side), ("R2c", side)},
        }
        for lesion, pattern in patterns.items():
            if bad == pattern:
                return lesion, side
    return None


def _assess_tbr(merged: list[Row], limits: Limits) -> tuple[Assessment, list[Check]]:
    checks, bad = _tbr_checks(merged, limits)
    complete = all(check.status != "not recorded" for check in checks)
    caveat = "" if complete else " Not all six responses were recorded, so no lesion pattern is looked for."
    if not bad:
        finding = f"The {limits.summary} latencies are within the limits.{caveat}"
        return Assessment(finding=finding, abnormal=False), checks
    named = "; ".join(
        f"{', '.join(components)} to the {side} shock"
        for side in SIDES
        if (components := sorted(component for component, shock in bad if shock == side))
    )
    finding = f"Late or absent, by the {limits.summary} latency: {named}.{caveat}"
    if not complete:
        return Assessment(finding=finding, abnormal=True), checks
    if not (pattern := _lesion(bad)):
        return Assessment(finding=f"{finding} This matches no single lesion.", abnormal=True), checks
    lesion, side = pattern
    finding += f" The pattern hints at a {side} {lesion} lesion ({_SITES[lesion]})."
    return Assessment(finding=finding, abnormal=True, lesion=lesion, lesion_side=side), checks


def _assess_hbr(merged: list[Row], limits: Limits) -> tuple[Assessment, list[Check]]:
    checks = []
    latency = {(r["position"], r["movement"], r["side"], r["eye"]): _latency(r, limits) for r in merged}
    for (position, movement, side, eye), value in sorted(latency.items(), key=lambda item: item[0]):
        checks.append(_against(f"HBR {position} {movement}, {eye} eye", side, value, limits.hbr_ms))
        twin = latency.get((position, movement, side, "left"))
        if eye == "right" and value is not None and twin is not None:
            measure = f"HBR {position} {movement}, left eye minus right"
            checks.append(Check(measure, side, round(twin - value, 4), None, "no limit"))
    present = sum(value is not None for value in latency.values())
    finding = (
        f"A hand blink reflex is present in {present} of {len(latency)} combinations of condition and eye."
    )
    # Many healthy people have no hand blink reflex, so its absence is not abnormal.
    late = sum(check.status == "late" for check in checks)
    finding += f" It is late in {late}." if late else ""
    return Assessment(finding=finding, abnormal=bool(late) if limits.hbr_ms and present else None), checks


def assess(protocol: str, averages: Iterable[Row], limits: Limits) -> tuple[Assessment, list[Check]]:
    """Assess the averages of one recording, or of all that a visit has of one protocol."""
    merged = merge_averages(averages)
    assessment, checks = (_assess_tbr if protocol == "tbr" else _assess_hbr)(merged, limits)
    if not merged:
        assessment = Assessment(finding="Every trial was rejected, so there is nothing to assess.")
    recorded = recorded_features(merged)
    assessment.features = {name: recorded.get(name) for name in FEATURES[protocol]}
    return assessment, checks
