"""Simulated recordings, scored and set beside their truth."""

import tempfile
from functools import cache
from pathlib import Path

import pandas as pd

from neurocourse.blink.schema import EmgParams
from neurocourse.blink.scoring import score
from neurocourse.blink.simulate import Settings, simulate
from neurocourse.emg.read import read_recording

_FOLDER = tempfile.TemporaryDirectory()


def recording_of(content):
    with tempfile.NamedTemporaryFile(dir=_FOLDER.name, delete=False) as file:
        file.write(content)
    return read_recording(Path(file.name))


@cache
def simulated(reflex="tbr", **settings):
    made = simulate(Settings(reflex, interval_s=1, **settings))
    return made, recording_of(made.edf)


def beside_truth(reflex, seeds, **settings):
    frames = []
    for seed in seeds:
        made, recording = simulated(reflex, seed=seed, **settings)
        responses = score(recording, EmgParams(protocol=reflex)).tables["responses"]
        assert len(responses) == len(made.truth)
        frames.append(responses.merge(made.truth, on=["trial", "eye", "component"], suffixes=("", "_true")))
    return pd.concat(frames, ignore_index=True)


def onset_errors(rows):
    """The median error among responses found, and the share of all true ones placed within 3 ms."""
    errors = (rows["onset_ms"] - rows["onset_ms_true"]).abs()[rows["present_true"]]
    return errors.median(), (errors <= 3).mean()
