"""Every scoring rule that fits a recording, at the recording's own epoch length."""

from neurocourse.actigraphy import scoring
from neurocourse.actigraphy.minutes import Minutes
from neurocourse.actigraphy.recording import Flags, Recording, Scale
from neurocourse.actigraphy.schema import ActigraphyParams, Scoring
from neurocourse.actigraphy.series import stretched, summed
from neurocourse.errors import InputError

_MADE_FOR: dict[Scale, Scoring] = {
    "actiwatch": "oakley",
    "actigraph": "cole-kripke",
    "acceleration": "van-hees",
    "other": "relative",
}
# Oakley's 40 is about this share of an Actiwatch wearer's mean count in a minute of movement.
_RELATIVE_THRESHOLD = 0.15


def scores(recording: Recording, minutes: Minutes, threshold: float) -> dict[Scoring, Flags]:
    """True where each rule says sleep. None of them knows of non-wear."""
    counts, epoch = recording.counts, recording.epoch_seconds
    if recording.acceleration:
        return {"van-hees": scoring.van_hees(recording.acceleration.angle, epoch)}
    found: dict[Scoring, tuple[Flags, int]] = {}
    per_minute = summed(counts, epoch, 60)
    found["relative"] = scoring.oakley(per_minute, 60, _RELATIVE_THRESHOLD * minutes.level), 60
    length = epoch if epoch in scoring.OAKLEY_WEIGHTS else 60 if 30 % epoch else 30
    if length % epoch == 0:
        found["oakley"] = scoring.oakley(summed(counts, epoch, length), length, threshold), length
    if 60 % epoch == 0:
        found["cole-kripke"] = scoring.cole_kripke(per_minute), 60
        found["sadeh"] = scoring.sadeh(per_minute), 60
    return {name: stretched(flags, seconds, epoch, len(counts)) for name, (flags, seconds) in found.items()}


def chosen_rule(recording: Recording, available: list[Scoring], params: ActigraphyParams) -> Scoring:
    if params.scoring == "auto":
        made_for = _MADE_FOR[recording.scale]
        return made_for if made_for in available else "relative"
    if params.scoring not in available:
        raise InputError(
            f"`scoring` cannot be {params.scoring} for this kind of file and epoch length. "
            f"Choose auto, {', '.join(available)}."
        )
    return params.scoring
