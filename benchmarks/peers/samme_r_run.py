"""Runs under scikit-learn 1.5, the last with SAMME.R: its predictions for the problems in an .npz file."""

import json
import sys
import warnings

import numpy as np
from sklearn.ensemble import AdaBoostClassifier

warnings.simplefilter("ignore")
with np.load(sys.argv[1]) as problems:
    answers = [
        AdaBoostClassifier(n_estimators=70, learning_rate=rate, algorithm=str(algorithm), random_state=0)
        .fit(x, y)
        .predict(new)
        .tolist()
        for x, y, new, rate, algorithm in zip(*problems.values(), strict=True)
    ]
print(json.dumps(answers))
