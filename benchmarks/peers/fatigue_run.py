"""The peers' side of the fatigue benchmark, run in each peer's own environment.

Arguments: the peer, its input file and the file for its answer. Prints the CPU seconds of one warm run.
"""

import sys
import time

import numpy as np


def cosinorpy(path):
    import pandas as pd
    from CosinorPy import cosinor1

    def fit(table):
        people = [
            cosinor1.fit_cosinor(rows["hour"].to_numpy(), rows["fatigue"].to_numpy(), 24, plot_on=False)
            for _, rows in table.groupby("participant")
        ]
        return np.array([(fitted.f_pvalue, amplitude) for fitted, amplitude, *_ in people])

    ratings = pd.read_csv(path)
    return fit, ratings.head(100), ratings


def dtaidistance(path):
    from dtaidistance import dtw

    curves = np.load(path)
    return (
        lambda rows: np.asarray(dtw.distance_matrix_fast(rows, compact=True, parallel=False)),
        curves[:2],
        curves,
    )


if __name__ == "__main__":
    run, warm_up, data = {"cosinorpy": cosinorpy, "dtaidistance": dtaidistance}[sys.argv[1]](sys.argv[2])
    run(warm_up)
    start = time.process_time()
    answer = run(data)
    print(time.process_time() - start)
    np.save(sys.argv[3], answer)
