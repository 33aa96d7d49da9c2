"""pyActigraphy's side of the actigraphy benchmarks. It runs in that peer's own environment."""

import json
import sys
import time
import warnings
from io import StringIO

import numpy as np
import pandas as pd
from pyActigraphy import io

warnings.simplefilter("ignore")


def read(path, kind):
    if kind.startswith("rpx"):
        return io.read_raw_rpx(path, language=kind.removeprefix("rpx-"), dayfirst=True)
    return getattr(io, f"read_raw_{kind}")(path)


def summarise(path, kind):
    """Its best wake-time method, one per-epoch rule and the non-parametric rhythm measures."""
    start = time.perf_counter()
    raw = read(path, kind)
    raw.Roenneberg()
    raw.Sadeh()
    for measure in (raw.IS, raw.IV, raw.L5, raw.M10, raw.RA):
        measure(binarize=False)
    return time.perf_counter() - start


def wakes(path, kind):
    """By Roenneberg's method: the end of each noon-to-noon day's longest sleep, gaps up to 60 min joined."""
    asleep = read(path, kind).Roenneberg().fillna(0)
    edges = np.flatnonzero(np.diff(np.r_[0, asleep.to_numpy(), 0])).reshape(-1, 2)
    step = asleep.index[1] - asleep.index[0]
    periods = []
    for start, stop in edges.tolist():
        if periods and (start - periods[-1][1]) * step <= pd.Timedelta(minutes=60):
            periods[-1][1] = stop
        else:
            periods.append([start, stop])
    longest = {}
    for start, stop in sorted(periods, key=lambda period: period[1] - period[0]):
        middle = asleep.index[0] + step * (start + stop) / 2
        longest[(middle - pd.Timedelta(hours=12)).date()] = str(asleep.index[0] + step * stop)
    return sorted(longest.values())


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, StringIO()  # Its readers print remarks.
    for line in sys.stdin:
        task, *arguments = json.loads(line)
        print(
            json.dumps({"summarise": summarise, "wakes": wakes}[task](*arguments)), file=answers, flush=True
        )
