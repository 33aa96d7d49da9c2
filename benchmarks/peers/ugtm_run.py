"""Run by ugtm's interpreter: fits and projects the rows that come as JSON on stdin."""

import json
import sys
import time

import numpy as np
import ugtm
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

request = json.load(sys.stdin)
rows = np.array(request["rows"])
ugtm.runGTM(rows[:50], k=4, m=2, niter=2)
start = time.process_time()
# Its `s` scales the bases' variance, where our width scales their SD.
fitted = ugtm.runGTM(rows, k=request["grid"], m=request["bases"], s=request["width"] ** 2, regul=0.1)
middle = time.process_time()
ugtm.projection(fitted, rows)
end = time.process_time()

# Its own likelihood leaves out a term, so the density is worked out from its centres.
logs = -cdist(rows, fitted.matY.T, "sqeuclidean") / (2 * fitted.betaInv)
constant = np.log(logs.shape[1]) + rows.shape[1] / 2 * np.log(2 * np.pi * fitted.betaInv)
answer = {"fit": middle - start, "project": end - middle, "positions": fitted.matMeans.tolist()}
json.dump({**answer, "log_density": float(logsumexp(logs, axis=1).mean() - constant)}, sys.stdout)
