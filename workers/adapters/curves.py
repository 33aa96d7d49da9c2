"""The fatigue curve in each person's summary, refitted in a batch for everyone whose data changed."""

from typing import Any

import numpy as np

from neurocourse.cosinor.curve import curve
from neurocourse.fatigue.people import phenotype_people
from neurocourse.fatigue.schema import PhenotypeParams
from neurocourse.outcome import Outcome
from neurocourse.prompts.schema import Refitted
from workers.adapters.fatigue import load_ratings
from workers.task import Task

_HOURS = np.arange(0, PhenotypeParams().waking_hours + 0.5, 0.5)
_ESTIMATES = ("level", "mesor", "amplitude", "peak_hour")
_SHOWN = [
    *("n", "days", "phenotype", "stability", "direction", "direction_certain", "p_value"),
    *(f"{name}{end}" for name in _ESTIMATES for end in ("", "_low", "_high")),
]


def refit(task: Task) -> Outcome[Refitted]:
    participants, checkins, wakes = load_ratings(task)
    checkins = checkins[checkins["fatigue"].notna()]
    # Waves are never pooled unasked, so the curve is that of the person's latest.
    wave = checkins["wave"].fillna("")
    latest = wave.groupby(checkins["participant"]).last()
    checkins = checkins[wave == checkins["participant"].map(latest)]
    found: dict[str, dict[str, Any] | str] = dict.fromkeys(
        participants["participant"], "No fatigue ratings yet."
    )
    if len(checkins):
        people = phenotype_people(checkins, wakes).people
        heights = curve(people[["mesor", "cos", "sin"]], _HOURS).clip(0, 10).round(2)
        # Half a step's grace, so that even a short span holds a point.
        opens, closes = people[["level_from_hour", "level_to_hour"]].to_numpy().T[..., None]
        rated = (opens - 0.25 <= _HOURS) & (closes + 0.25 >= _HOURS)
        shown = people[["participant", "reason", *_SHOWN]].astype(object)
        for row, fatigue, drawn in zip(
            shown.where(shown.notna(), None).to_dict("records"), heights, rated, strict=True
        ):
            code, reason = row.pop("participant"), row.pop("reason")
            found[code] = (
                f"No curve yet: {reason}."
                if row["mesor"] is None
                else {
                    **row,
                    "no_phenotype_because": reason,
                    "wave": latest[code] or None,
                    "curve": {"hours_awake": _HOURS[drawn].tolist(), "fatigue": fatigue[drawn].tolist()},
                }
            )
    task.save_latest(found)
    curves = sum(isinstance(value, dict) for value in found.values())
    finding = f"Refitted {len(found):,} people, of whom {curves:,} have a curve."
    return Outcome(Refitted(finding=finding, people=len(found), curves=curves))
