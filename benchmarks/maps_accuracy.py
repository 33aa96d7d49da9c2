"""Nearest-neighbour errors on the public sets in NEUROCOURSE_REFERENCE_DATA, beside ugtm's."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.maps import FINE, UGTM_DEFAULT, ask_ugtm, beside_ugtm, standardised
from neurocourse.maps.analysis import analyse
from neurocourse.maps.schema import MapParams
from tests.science.maps.neighbours import nearest_on_leaf


def errors(places: pd.DataFrame, labels: np.ndarray) -> int:
    """People whose nearest neighbour on their map has another label."""
    return int((labels[nearest_on_leaf(places)] != labels).sum())


def held_out_errors(table: pd.DataFrame, labels: np.ndarray) -> int:
    """Each fifth is placed on a tree of the rest, and takes the label of the nearest of them on its leaf."""
    wrong = 0
    for fold in range(5):
        held = np.arange(len(table)) % 5 == fold
        fitted = analyse(MapParams(), table=table[~held])
        known = fitted.tables["participants"]
        new = analyse(MapParams(), table=table[held], model=fitted.model).tables["participants"]
        wrong += (labels[~held][nearest_on_leaf(new, known)] != labels[held]).sum()
    return wrong


def report(name: str, seeds: int) -> None:
    file = pd.read_csv(Path(os.environ["NEUROCOURSE_REFERENCE_DATA"], "gtm", name)).drop_duplicates()
    labels, measures = file.pop("label").to_numpy(), file.loc[:, file.nunique() > 1]
    table = measures.assign(participant=[f"P{row:04}" for row in range(len(file))])
    print(f"{name}, {len(table):,} distinct rows")
    trees = [analyse(MapParams(seed=seed), table=table) for seed in range(seeds)]
    print(
        f"  default tree, by seed: {[errors(tree.tables['participants'], labels) for tree in trees]} errors"
    )
    print(f"  leaves: {[tree.result.leaves for tree in trees]}")
    runs = (tree.tables["training"].groupby(["parent", "run"], dropna=False) for tree in trees)
    steps = pd.concat(run["penalised_log_likelihood"].diff().dropna() for run in runs)
    print(f"  the penalised likelihood fell in {(steps < 0).sum()} of {len(steps):,} iterations")
    print(f"  placed as new people, in five folds: {held_out_errors(table, labels)} errors")
    for shape in (UGTM_DEFAULT, FINE):
        ours = analyse(MapParams(depth=1, **shape), table=table).tables["participants"]
        theirs = pd.DataFrame(ask_ugtm(standardised(measures), shape)["positions"], columns=["x", "y"])
        print(f"  flat, {shape}: {errors(ours, labels)} errors; ugtm {errors(theirs.assign(map=1), labels)}")
        beside_ugtm(name, table, shape)


if __name__ == "__main__":
    report("oil_train.csv", seeds=10)
    report("segmentation.csv", seeds=1)
