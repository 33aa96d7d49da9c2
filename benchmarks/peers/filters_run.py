"""Run by filterpy's and river's interpreter: a regression stream as JSON on stdin, their forecasts on stdout."""

import json
import sys
import time

import numpy as np
from filterpy.kalman import KalmanFilter
from river import linear_model, tree

asked = json.load(sys.stdin)
inputs, targets = np.array(asked["inputs"]), asked["targets"]
rows = [dict(enumerate(row)) for row in asked["inputs"]]
designs = np.column_stack([np.ones(len(inputs)), inputs])[:, None, :]


def with_filterpy():
    size = designs.shape[2]
    model = KalmanFilter(dim_x=size, dim_z=1)
    model.Q, model.R = asked["drift"] * np.eye(size), np.array([[asked["noise"]]])
    for design, target in zip(designs, targets, strict=True):
        model.predict()
        yield (design @ model.x).item()
        model.update(target, H=design)


def with_river(model):
    for row, target in zip(rows, targets, strict=True):
        yield float(model.predict_one(row))
        model.learn_one(row, target)


answers = {}
for name, stream in {
    "filterpy": with_filterpy(),
    "river LinearRegression": with_river(linear_model.LinearRegression()),
    "river BayesianLinearRegression": with_river(linear_model.BayesianLinearRegression()),
    "river HoeffdingAdaptiveTreeRegressor": with_river(tree.HoeffdingAdaptiveTreeRegressor(seed=0)),
}.items():
    start = time.process_time()
    answers[name] = {"means": list(stream), "seconds": time.process_time() - start}
json.dump(answers, sys.stdout)
