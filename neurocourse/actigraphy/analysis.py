"""Read, score and summarise one device file."""

from dataclasses import replace
from datetime import timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from neurocourse.actigraphy import tables
from neurocourse.actigraphy.clock import Clock
from neurocourse.actigraphy.epochs import chosen_rule, scores
from neurocourse.actigraphy.formats.detect import read_recording
from neurocourse.actigraphy.formats.tables import Options
from neurocourse.actigraphy.minutes import Minutes, by_minute
from neurocourse.actigraphy.recording import Flags, Recording
from neurocourse.actigraphy.rests import daytime_removals, find_rests, main_sleeps
from neurocourse.actigraphy.rhythm import activity_cosinor, rhythm, sleep_regularity
from neurocourse.actigraphy.schema import ActigraphyParams, ActigraphyResult
from neurocourse.actigraphy.series import covered, stretched, summed
from neurocourse.actigraphy.sleeps import Sleep, detected, epoch_span, with_markers
from neurocourse.outcome import Outcome, Progress, ignore_progress


def analyse(
    path: Path,
    clock: Clock,
    params: ActigraphyParams,
    ratings: pd.DataFrame | None = None,
    progress: Progress = ignore_progress,
) -> Outcome[ActigraphyResult]:
    """`ratings` are the wearer's check-ins, for the actogram."""
    device_clock = Clock.always(params.timezone) if params.timezone else clock
    recording = read_recording(path, Options(device_clock, params.date_order))
    pa.default_memory_pool().release_unused()  # the text, before the scores take its place
    progress(0.6)
    offset = recording.offset if recording.offset is not None else device_clock.offset_of(recording.start)
    start = recording.start.replace(tzinfo=timezone(timedelta(minutes=offset)))
    timing = tables.Timing(start.timestamp(), device_clock)
    warnings = recording.warnings + _doubts(recording, offset)
    presses = 0 if recording.buttons is None else np.count_nonzero(recording.buttons)
    if not params.markers:
        recording = replace(
            recording, buttons=None, vendor_excluded=None, vendor_asleep=None, vendor_sleeps=[]
        )

    counts, epoch = recording.counts, recording.epoch_seconds
    missing = np.isnan(counts)
    flags = [each for each in (missing, recording.off_wrist, recording.vendor_excluded) if each is not None]
    flagged_off = np.logical_or.reduce(flags)
    minutes = by_minute(recording, flagged_off)
    nights, naps, unfinished, worn_minutes = _sleeps(minutes, timing)
    nights = with_markers(nights, recording, minutes)
    worn = stretched(worn_minutes, 60, epoch, len(counts)) & ~flagged_off
    rules = scores(recording, minutes, params.wake_threshold)
    rule = chosen_rule(recording, list(rules), params)
    resting = covered([epoch_span(sleep, epoch) for sleep in nights + naps + unfinished], len(counts))
    asleep = rules[rule] & resting & worn
    progress(0.8)

    night_table = tables.sleep_table(nights, timing, asleep, worn, epoch)
    whole = night_table["complete"].to_numpy()
    means = {
        f"mean_{name}": float(night_table[name].to_numpy()[whole].mean()) if whole.any() else None
        for name in ("sleep_minutes", "efficiency")
    }
    worn_per_minute = np.where(worn_minutes, minutes.counts, np.nan)
    masked = params.rhythm_nonwear == "exclude"
    total, raw = round(float(counts.sum(where=~missing)), 6), recording.acceleration
    worn_hours = np.count_nonzero(worn) * epoch / 3600
    result = ActigraphyResult(
        finding=_finding(len(nights), means["mean_sleep_minutes"], worn_hours, len(counts) * epoch / 3600),
        format=recording.format,
        start=start.isoformat(),
        epoch_seconds=epoch,
        epochs=len(counts) - recording.skipped_epochs,
        total_counts=int(total) if total.is_integer() else total,
        missing_epochs=np.count_nonzero(missing) - recording.skipped_epochs,
        button_presses=presses,
        sample_rate_hz=raw.sample_rate_hz if raw else None,
        samples=raw.samples if raw else None,
        scoring=rule,
        worn_hours=worn_hours,
        nonwear_hours=np.count_nonzero(~worn) * epoch / 3600,
        nights=len(nights),
        naps=len(naps),
        mean_sleep_minutes=means["mean_sleep_minutes"],
        mean_efficiency=means["mean_efficiency"],
        sleep_regularity=sleep_regularity(stretched(asleep, epoch, 60, len(worn_minutes)), worn_minutes),
        rhythm=rhythm(counts, worn if masked else ~missing, recording.start, epoch),
        cosinor=activity_cosinor(worn_per_minute if masked else summed(counts, epoch, 60), recording.start),
    )
    found = {
        "nights": night_table,
        "naps": tables.sleep_table(naps, timing, asleep, worn, epoch),
        "nonwear": tables.nonwear_table(worn, timing, epoch),
        "activity": tables.activity_table(worn_per_minute, timing),
        "ratings": tables.rating_table(ratings, timing, len(counts) * epoch),
        "epochs": tables.epoch_table(recording, timing, worn, asleep, rules),
    }
    return Outcome(result, found, ["actogram", "average-day"] if result.rhythm else ["actogram"], warnings)


def _sleeps(minutes: Minutes, timing: tables.Timing) -> tuple[list[Sleep], list[Sleep], list[Sleep], Flags]:
    """Nights, naps, main sleeps whose end was not seen, and the worn minutes."""
    rests, worn = find_rests(minutes)
    main = main_sleeps(rests, timing.dates([60 * rest.stop for rest in rests]))
    worn = worn & ~daytime_removals(minutes, [rests[index] for index in main])
    nights: list[Sleep] = []
    naps: list[Sleep] = []
    unfinished: list[Sleep] = []
    for index, rest in enumerate(rests):
        if index in main:
            (nights if rest.wake_seen else unfinished).append(detected(rest, minutes))
        elif rest.wake_seen and rest.complete and worn[rest.start : rest.stop].all():
            naps.append(detected(rest, minutes))
    return nights, naps, unfinished, worn


def _doubts(recording: Recording, offset: int) -> list[str]:
    doubts = []
    if recording.header_offset is not None and recording.header_offset != offset:
        doubts.append(
            f"The file was made at {timezone(timedelta(minutes=recording.header_offset))}, but was "
            f"read at the wearer's {timezone(timedelta(minutes=offset))}. If that is wrong, send it "
            "again with the option `timezone`."
        )
    if recording.skipped_epochs:
        doubts.append(f"The times skip {recording.skipped_epochs:,} epochs, which count as non-wear.")
    return doubts


def _finding(nights: int, sleep_minutes: float | None, worn_hours: float, hours: float) -> str:
    amount, unit = (
        (hours / 24, "days") if hours >= 48 else (hours, "hours") if hours >= 2 else (hours * 60, "minutes")
    )
    span = f"{amount:.1f} {unit}"
    worn = f"the device was worn {worn_hours / hours:.0%} of the time"
    if not nights:
        return f"No night with a waking in {span}; {worn}."
    slept = f", with {sleep_minutes / 60:.1f} hours of sleep on average" if sleep_minutes else ""
    return f"{nights} {'night' if nights == 1 else 'nights'} in {span}{slept}; {worn}."
