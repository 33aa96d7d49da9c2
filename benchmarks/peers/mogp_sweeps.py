"""Run by the `mogp` package's interpreter: a request as JSON on stdin, the answer on stdout.

The settings are those of the package authors' ALSFRS-R experiments.
"""

import json
import sys
import tempfile
import time
from itertools import zip_longest

import numpy as np
from mogp import MoGP_constrained
from mogp.obsmodel import GPobs


class Timed(MoGP_constrained):
    """Times the sweeps alone: the clock starts after initialisation and stops before the last save."""

    def _save_normalized_model(self, file_suffix):
        if file_suffix == "iterinit":
            self.started = time.process_time()

    def _apply_normalizer(self):
        self.stopped = time.process_time()


def log_posterior(model, labels):
    """A partition's score by the package's own likelihood, priors and optimiser."""
    model.allocmodel.calc_suffstats(labels)
    score = model.allocmodel.calc_ll()
    for label in np.unique(labels):
        seen = ~np.isnan(model.X) & (labels == label)[:, None]
        process = GPobs(model.X[seen][:, None], model.Y[seen][:, None], noise_variance=0.5).model
        process.optimize()
        score += process.log_likelihood() + process.log_prior()
    return float(score)


request = json.load(sys.stdin)
years, values = (
    np.array(list(zip_longest(*request[name], fillvalue=np.nan))).T for name in ("years", "values")
)
with tempfile.TemporaryDirectory() as folder:
    model = Timed(
        years,
        values,
        alpha=request["alpha"],
        num_init_clusters=max(1, round(len(years) / 50)),
        num_iter=request["sweeps"] + 1,
        savepath=folder,
        threshold=0.5,
        noise_variance=0.5,
    )
    model.sample()
answer = {"seconds": (model.stopped - model.started) / request["sweeps"], "labels": model.z.tolist()}
if request["rival"]:
    answer["scores"] = [log_posterior(model, np.array(z)) for z in (request["rival"], answer["labels"])]
print(json.dumps(answer))
