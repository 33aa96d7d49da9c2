"""Each MEG channel's kind and region."""

from functools import cache
from typing import Any

import mne
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.errors import InputError
from neurocourse.meg.schema import REGIONS

PER_TESLA = {"mag": 1e15, "grad": 1e13}
"""From T to fT, and from T/m to fT/cm."""
_MOST_CHANNELS = 1000


def _directions(channels: list[Any]) -> NDArray[np.float64]:
    places = np.array([channel["loc"][:3] for channel in channels])
    places -= places.mean(axis=0) * [1, 1, 0]  # Makers put the origin at different depths in the helmet.
    return np.asarray(places / np.linalg.norm(places, axis=1, keepdims=True))


@cache
def _neuromag() -> dict[str, str]:
    return {
        name.replace(" ", ""): region
        for region in REGIONS
        for name in mne.read_vectorview_selection(region.capitalize())
    }


def _regions(names: list[str], channels: list[Any]) -> list[str]:
    """Neuromag's own eight. On another system, a sensor takes that of the nearest Neuromag sensor."""
    regions = _neuromag()
    if regions.keys() >= set(names):
        return [regions[name] for name in names]
    standard = mne.channels.read_meg_canonical_info("neuromag")
    closeness = _directions(channels) @ _directions(standard["chs"]).T
    if not np.isfinite(closeness).all():
        raise InputError("The file does not say where its sensors are, so they have no regions.")
    return [regions[standard["ch_names"][at].replace(" ", "")] for at in closeness.argmax(axis=1)]


def describe_channels(info: Any) -> pd.DataFrame:
    """`channel, sensor, region, bad`, indexed by position in the file."""
    picks = mne.pick_types(info, meg=True, ref_meg=False, exclude=[])
    if not 0 < len(picks) <= _MOST_CHANNELS:
        raise InputError(f"The file must have 1 to {_MOST_CHANNELS} MEG channels; it has {len(picks)}.")
    channels = [info["chs"][at] for at in picks]
    names = [channel["ch_name"].replace(" ", "") for channel in channels]
    regions = _regions(names, channels)
    # CTF adds the helmet's serial number to each name, which would keep two sites' channels apart.
    short = [name.split("-")[0] for name in names]
    columns = {
        "channel": short if len(set(short)) == len(names) else names,
        "sensor": info.get_channel_types(picks),
        "region": regions,
        "bad": [channel["ch_name"] in info["bads"] for channel in channels],
    }
    return pd.DataFrame(columns, picks)
