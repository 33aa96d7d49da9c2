"""The default tree of a large simulated cohort: CPU time, and the whole process's peak memory."""

import resource
import sys
import time

import pandas as pd

from neurocourse.maps.analysis import analyse
from neurocourse.maps.schema import MapParams
from neurocourse.maps.simulate import simulate


def measure(people: int) -> None:
    cohort = simulate(people, seed=3, medication=True)
    wide = cohort.measurements.assign(time=pd.to_datetime(cohort.measurements["time"]))
    records, start = wide.melt(["participant", "time"], var_name="name"), time.process_time()
    params = MapParams(categorical=["medication"])
    result = analyse(params, measurements=records, participants=cohort.participants).result
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{result.n:,} people, {result.maps} maps: {time.process_time() - start:.3g} s, {peak:.0f} MB")


if __name__ == "__main__":
    measure(10_000)
    measure(100_000)
