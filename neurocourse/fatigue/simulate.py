"""A simulated study of fatigue with planted phenotypes, in several zones and across daylight saving."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocourse.cosinor.curve import basis, curve
from neurocourse.fatigue.rule import PHENOTYPES
from neurocourse.waking.clock import Floats, Integers
from neurocourse.waking.wakings import wakes_from_diary

ZONES = ("America/New_York", "Europe/Lisbon", "Australia/Sydney", "Asia/Kolkata")
SITES = ("boston", "lisbon", "sydney", "delhi")
# Each site starts on the Monday before its clocks change; India's never do.
_FIRST_DAYS = np.array(["2025-03-03", "2025-03-24", "2025-03-31", "2025-03-10"], dtype="datetime64[D]")
_PROMPT_HOURS = np.array([0.0, 4, 8, 12, 16])
# By phenotype, in the order of PHENOTYPES.
_LEVELS = np.array([1.1, 3, 3, 5, 5, 7.3])
_AMPLITUDES = np.array([0.4, 1.3, 1.3, 1.3, 1.3, 0.9])
_PEAK_HOURS = np.array([14.0, 14, 2, 14, 2, 14])
_DEPRESSION = np.array([0.1, 0.4, 1.2, 2, 4.2, 3.5])
_SHARE_WITH_MS = np.array([0.1, 0.3, 0.4, 0.7, 0.8, 0.9])


@dataclass(frozen=True)
class Study:
    participants: pd.DataFrame
    checkins: pd.DataFrame
    diary: pd.DataFrame
    truth: pd.DataFrame
    """Each person's `phenotype, level, mesor, amplitude` and `peak_hour` (after waking)."""

    @property
    def wakes(self) -> pd.DataFrame:
        return wakes_from_diary(self.diary)


def simulate_study(
    people: int = 60,
    days: int = 14,
    *,
    seed: int = 0,
    noise: float = 0.7,
    day_effect: float = 0.6,
    diary_share: float = 0.9,
    on_scale: bool = True,
) -> Study:
    """Five prompts a day, of which 85% are answered. Every tenth person moves to another zone halfway.

    `noise` and `day_effect` are the standard deviations of a rating and of a whole day. `on_scale`
    rounds and clips ratings to 0-10, which bends the true curve of people near either end.
    """
    rng = np.random.default_rng(seed)
    person = np.arange(people)
    codes = pd.array([f"F{number:05}" for number in person + 1], dtype="str")
    kind, home = person % len(PHENOTYPES), rng.integers(len(ZONES), size=people)
    truth, coefficients = _plant(kind, rng)

    day = np.arange(days)
    zone = np.where((person[:, None] % 10 == 9) & (day >= days // 2), home[:, None] ^ 1, home[:, None])
    clock = rng.normal(7.2, 0.7, (people, 1)) + rng.normal(0, 0.5, (people, days)) + 0.8 * (day % 7 >= 5)
    midnight = _FIRST_DAYS[home][:, None] + day
    wake = _after(midnight, clock - _offsets(_after(midnight, np.full(zone.shape, 6.0)), zone) / 60)
    bedtime = _after(wake, -rng.normal(6.8, 0.3, wake.shape))
    # A journey east shortens the night, not the evening before it.
    bedtime[:, 1:] = np.clip(bedtime[:, 1:], wake[:, :-1] + np.timedelta64(965, "m"), wake[:, 1:])
    kept = rng.random(wake.shape) < diary_share
    diary = {"participant": codes[np.nonzero(kept)[0]]}
    diary |= _instants("wake", wake[kept], zone[kept]) | _instants("bedtime", bedtime[kept], zone[kept])

    who, when, prompt = np.nonzero(rng.random((people, days, len(_PROMPT_HOURS))) < 0.85)
    hours = np.round((_PROMPT_HOURS[prompt] * 0.9 + rng.uniform(0, 1.6, len(who))) * 60) / 60
    mood = _DEPRESSION[kind] * rng.lognormal(0, 0.3, people)
    means = {
        "fatigue": (basis(hours) * coefficients[who]).sum(axis=1),
        "depression": mood[who],
        "anxiety": (0.5 * mood + rng.uniform(0, 2, people))[who],
        "pain": rng.uniform(0, 4, people)[who],
    }
    checkins = {"participant": codes[who]} | _instants(
        "time", _after(wake[who, when], hours), zone[who, when]
    )
    for symptom, mean in means.items():
        ratings = mean + rng.normal(0, day_effect, wake.shape)[who, when] + rng.normal(0, noise, len(who))
        checkins[symptom] = ratings.round(1).clip(0, 10) + 0.0 if on_scale else ratings

    participants = {
        "participant": codes,
        "timezone": np.array(ZONES)[home],
        "site": np.array(SITES)[home],
        "group": np.where(rng.random(people) < _SHARE_WITH_MS[kind], "ms", "control"),
        "sex": rng.choice(["F", "M"], people, p=[0.7, 0.3]),
        "birth_year": rng.integers(1955, 2000, people),
        "start_date": _FIRST_DAYS[home],
    }
    truth.insert(0, "participant", codes)
    return Study(pd.DataFrame(participants), pd.DataFrame(checkins), pd.DataFrame(diary), truth)


def as_sent(frame: pd.DataFrame) -> pd.DataFrame:
    """A study's frame as a phone or a file gives it: each time as ISO text with its offset."""
    sent = frame.copy()
    for name in (column.removesuffix("_offset") for column in frame if column.endswith("_offset")):
        offset = sent.pop(f"{name}_offset")
        local = _after(frame[name].to_numpy(dtype="datetime64[us]"), offset.to_numpy() / 60)
        suffix = {m: f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in offset.unique()}
        sent[name] = np.datetime_as_string(local, unit="s") + offset.map(suffix).astype("str")
    if "start_date" in sent:
        sent["start_date"] = sent["start_date"].dt.strftime("%Y-%m-%d")
    return sent


def _plant(kind: Integers, rng: np.random.Generator) -> tuple[pd.DataFrame, Floats]:
    level = _LEVELS[kind] + rng.uniform(-0.4, 0.4, len(kind))
    amplitude = _AMPLITUDES[kind] * rng.uniform(0.75, 1.25, len(kind))
    peak = _PEAK_HOURS[kind] + rng.uniform(-1.5, 1.5, len(kind))
    coefficients = basis(peak) * amplitude[:, None]
    coefficients[:, 0] = 0
    coefficients[:, 0] = level - curve(coefficients, np.arange(0.05, 16, 0.1)).mean(axis=1)
    truth = {"phenotype": np.array(PHENOTYPES)[kind], "level": level, "mesor": coefficients[:, 0]}
    return pd.DataFrame(truth | {"amplitude": amplitude, "peak_hour": peak}), coefficients


def _after(times: np.ndarray, hours: Floats) -> np.ndarray:
    later: np.ndarray = times.astype("datetime64[us]") + np.round(hours * 60).astype("timedelta64[m]")
    return later


def _offsets(instants: np.ndarray, zone: Integers) -> Integers:
    minutes = np.zeros(zone.shape, dtype=np.int64)
    for number, name in enumerate(ZONES):
        utc = pd.DatetimeIndex(instants[zone == number])
        local = utc.tz_localize("UTC").tz_convert(name).tz_localize(None)
        minutes[zone == number] = (local - utc) // pd.Timedelta(minutes=1)
    return minutes


def _instants(name: str, instants: np.ndarray, zone: Integers) -> dict[str, object]:
    return {name: pd.DatetimeIndex(instants, tz="UTC"), f"{name}_offset": _offsets(instants, zone)}
