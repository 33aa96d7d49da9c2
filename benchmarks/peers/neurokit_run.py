"""Runs in the peer's environment: the seconds that NeuroKit2 takes from an EDF file to its EMG onsets."""

import sys
import time
import warnings

import edfio
import neurokit2 as nk


def onsets(path):
    start = time.perf_counter()
    for signal in edfio.read_edf(path).signals:
        rate = signal.sampling_frequency
        amplitude = nk.emg_amplitude(nk.emg_clean(signal.data, sampling_rate=rate))
        # Its quickest method, without the table of signals that emg_process adds.
        nk.emg_activation(emg_amplitude=amplitude, sampling_rate=rate, method="threshold")
    return time.perf_counter() - start


warnings.simplefilter("ignore")
print(min(onsets(sys.argv[1]) for _ in range(3)))
