"""MEG uploads beside the same steps scripted in mne, and the permutation test beside scikit-learn."""

import tempfile
from functools import partial
from pathlib import Path

import mne
import numpy as np
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.svm import SVC

from benchmarks.costs import cpu_once, cpu_seconds, print_growth
from benchmarks.timing import compare, seconds
from neurocourse.meg import simulate
from neurocourse.meg.classifier import analyse
from neurocourse.meg.folds import kernels, leave_one_out
from neurocourse.meg.recording import read_recording
from neurocourse.meg.sample import choose_sample
from neurocourse.meg.schema import MegClassifierParams, MegParams
from neurocourse_client import Client
from tests.science.meg.peer import pipeline
from tests.stack import running


def window_means(evokeds):
    return [
        each.apply_baseline((None, 0)).get_data("meg", tmin=start, tmax=start + 0.25).mean(axis=1)
        for each in evokeds
        for start in (0, 0.25, 0.5)
    ]


def scripted_averages(path):
    return window_means(mne.read_evokeds(path, proj=False))


def scripted_raw(path):
    """It does not look for bad channels, which is mne's slowest step."""
    raw = mne.io.read_raw_fif(path, preload=True)
    events = mne.find_events(raw)
    raw = mne.preprocessing.maxwell_filter(raw, origin=(0, 0, 0), coord_frame="meg")
    raw.filter(None, 40, method="iir")
    for learn in (mne.preprocessing.compute_proj_eog, mne.preprocessing.compute_proj_ecg):
        raw.add_proj(learn(raw, n_grad=1, n_mag=1, n_eeg=0, reject=None, no_proj=True)[0])
    epochs = mne.Epochs(raw, events, None, -0.2, 0.75, reject={"mag": 4e-12, "grad": 4e-10}, preload=True)
    return window_means(epochs.average(by_event_type=True))


def uploads(folder):
    path = folder / "simulated.fif"
    for what, make, peer, timed in (
        ("Averages at 1 kHz", partial(simulate.averages, 5, rate=1000), scripted_averages, cpu_seconds),
        ("Raw, 20 s at 200 Hz", partial(simulate.raw, 5, 20), scripted_raw, cpu_seconds),
        ("Raw, a minute at 1 kHz", partial(simulate.raw, 6, 60, 1000), scripted_raw, cpu_once),
    ):
        path.write_bytes(simulate.as_file(make()))
        compare(what, timed(partial(read_recording, path, MegParams())), "mne", timed(partial(peer, path)))


def permutation_test(each, permutations):
    """The peers would take hours, so they are timed on eight pairs of a cell and a shuffle, and scaled up."""
    (means, people), params = simulate.cohort(each, seed=7), MegClassifierParams(permutations=permutations)
    analyse(means, people, MegClassifierParams(permutations=19, regions=["left-frontal"]))
    ours = cpu_once(partial(analyse, means, people, params))
    sample, orders = choose_sample(means, people, params), leave_one_out(2 * each)
    cells = [sample.values[:, 0, at % 3][:, channels] for at, channels in enumerate(sample.regions.values())]
    groups = np.random.default_rng(0).permutation(sample.positive)
    ready = [kernels(cell, orders, 2 * each - 1, 0.95) for cell in cells]

    def plain():
        for cell in cells:
            cross_val_predict(pipeline(), cell, groups, cv=LeaveOneOut())

    def with_kernels_kept():
        for own in ready:
            for kernel, order in zip(own, orders, strict=True):
                machine = SVC(kernel="precomputed", class_weight="balanced")
                machine.fit(kernel[:-1], groups[order[:-1]]).predict(kernel[-1:])

    what, scale = f"{2 * each} people, 48 cells, {permutations} permutations", 48 * permutations / len(cells)
    compare(what, ours, "plain scikit-learn (scaled up)", scale * cpu_once(plain), target=10)
    compare(what, ours, "scikit-learn with kernels kept (scaled up)", scale * cpu_once(with_kernels_kept))


def through_http():
    with running() as service:
        study = Client(service.url, service.admin_key).create_study("meg", "Simulated", "UTC")
        times = []
        for number in range(16):
            study.enrol(f"M{number}", group="patient" if number % 2 else "control")
            times.append(
                seconds(
                    partial(study.upload, f"M{number}", "meg", simulate.as_file(simulate.averages(number)))
                )
            )
        print(f"An upload of averages through HTTP: {np.median(times):.3g} s")
        study.analyze("meg-classifier", permutations=19)
        print(
            f"meg-classifier of 16 people through HTTP: {seconds(partial(study.analyze, 'meg-classifier')):.3g} s"
        )


if __name__ == "__main__":
    mne.set_log_level("error")
    with tempfile.TemporaryDirectory() as scratch:
        uploads(Path(scratch))
    permutation_test(8, 1000)
    permutation_test(16, 200)
    one_region = MegClassifierParams(permutations=19, regions=["left-frontal"], windows=["0-250"])
    for size in (8, 80):
        print_growth(f"Two cells of {2 * size} people", partial(analyse, *simulate.cohort(size), one_region))
    through_http()
