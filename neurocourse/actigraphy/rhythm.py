"""Rest-activity rhythm: the non-parametric measures, sleep regularity and a cosinor."""

from datetime import datetime

import numpy as np

from neurocourse.actigraphy.recording import Flags, Floats
from neurocourse.actigraphy.schema import ActivityCosinor, Rhythm
from neurocourse.actigraphy.series import summed
from neurocourse.cosinor.fit import fit_cosinors

LEAST_DAYS = 2
_DAY = 86_400
_COSINOR_MINUTES = 10


def rhythm(counts: Floats, keep: Flags, start: datetime, epoch_seconds: int) -> Rhythm | None:
    """Over whole days from the first full clock hour, of the epochs to `keep`. None under two days."""
    if 3600 % epoch_seconds:
        counts, epoch_seconds = summed(counts, epoch_seconds, 60, keep) * (epoch_seconds / 60), 60
        keep = ~np.isnan(counts)
    second = start.hour * 3600 + start.minute * 60 + start.second
    skipped = -(-(-second % 3600) // epoch_seconds)
    per_day = _DAY // epoch_seconds
    days = max(len(counts) - skipped, 0) // per_day
    whole_days = slice(skipped, skipped + days * per_day)
    window, present = counts[whole_days], keep[whole_days]
    if np.count_nonzero(present) < LEAST_DAYS * per_day * 0.9:
        return None
    hourly = _mean(window, present, (days, 24, -1), axis=2)
    profile = _mean(window, present, (days, per_day), axis=0)
    variance = np.nanvar(hourly)
    if np.isnan(hourly).all(axis=0).any() or not variance > 0:
        return None
    low, high = _window_means(profile, 5 * per_day // 24), _window_means(profile, 10 * per_day // 24)
    l5, m10 = np.nanmin(low), np.nanmax(high)

    def hour(epoch: np.intp) -> float:
        return float((second + (skipped + epoch) * epoch_seconds) % _DAY / 3600)

    return Rhythm(
        days=days,
        IS=np.mean((np.nanmean(hourly, axis=0) - np.nanmean(hourly)) ** 2) / variance,
        IV=np.nanmean(np.diff(hourly.ravel()) ** 2) / variance,
        L5=l5,
        L5_start_hour=hour(np.nanargmin(low)),
        M10=m10,
        M10_start_hour=hour(np.nanargmax(high)),
        RA=(m10 - l5) / (m10 + l5),
    )


def _mean(values: Floats, present: Flags, shape: tuple[int, ...], axis: int) -> Floats:
    count = np.count_nonzero(present.reshape(shape), axis=axis)
    return np.asarray(
        values.reshape(shape).sum(axis=axis, where=present.reshape(shape)) / np.where(count, count, np.nan)
    )


def _window_means(profile: Floats, width: int) -> Floats:
    """Of the window that opens at each epoch of the average day, running on past midnight."""
    around = np.concatenate([[np.nan], profile, profile[: width - 1]])
    total, count = np.nancumsum(around), np.cumsum(~np.isnan(around))
    return np.asarray((total[width:] - total[:-width]) / (count[width:] - count[:-width]))


def sleep_regularity(asleep: Flags, worn: Flags) -> float | None:
    """Phillips et al. (2017), from a value a minute: 100 if each day repeats the last, 0 at chance."""
    both = worn[1440:] & worn[:-1440]
    if np.count_nonzero(both) < 1440 or not asleep.any():
        return None
    return float(200 * (asleep[1440:] == asleep[:-1440])[both].mean() - 100)


def activity_cosinor(per_minute: Floats, start: datetime) -> ActivityCosinor | None:
    """Fitted to 10-minute means, with errors clustered by day, since neighbouring counts move together."""
    bins = len(per_minute) // _COSINOR_MINUTES
    values = per_minute[: bins * _COSINOR_MINUTES].reshape(bins, _COSINOR_MINUTES).mean(axis=1)
    kept = np.flatnonzero(~np.isnan(values))
    if len(kept) * _COSINOR_MINUTES < LEAST_DAYS * 1440 * 0.9:
        return None
    elapsed = (kept + 0.5) * _COSINOR_MINUTES / 60
    hours = start.hour + start.minute / 60 + start.second / 3600 + elapsed
    fit = fit_cosinors(hours, values[kept], day=(elapsed // 24).astype(np.int64))
    if not fit.fitted[0]:
        return None
    return ActivityCosinor(**{name: float(fit.columns[name][0]) for name in ActivityCosinor.model_fields})
