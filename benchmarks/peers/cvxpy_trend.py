"""Run by cvxpy's interpreter: trend problems as JSON on stdin, their objectives and CPU seconds on stdout."""

import json
import sys
import time

import cvxpy
import numpy as np
from scipy import sparse


def solve(t, y, penalty):
    n = len(t)
    slopes = sparse.diags(1 / np.diff(t)) @ (sparse.eye(n - 1, n, 1) - sparse.eye(n - 1, n))
    bends = (sparse.eye(n - 2, n - 1, 1) - sparse.eye(n - 2, n - 1)) @ slopes
    x = cvxpy.Variable(n)
    problem = cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(y - x) / 2 + penalty * cvxpy.norm1(bends @ x)))
    return problem.solve(solver="CLARABEL")


solve(np.arange(5.0), np.arange(5.0) ** 2, 1)
answers = []
for t, y, penalty in json.load(sys.stdin):
    t, y, start = np.array(t), np.array(y), time.process_time()
    answers.append({"objective": solve(t, y, penalty), "seconds": time.process_time() - start})
json.dump(answers, sys.stdout)
