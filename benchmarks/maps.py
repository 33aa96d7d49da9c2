"""Flat maps beside ugtm at equal settings, and trees of large simulated cohorts. Library times are CPU time."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.costs import ask_peer, cpu_seconds
from benchmarks.timing import compare, seconds
from neurocourse.maps.analysis import analyse
from neurocourse.maps.data import from_arrays
from neurocourse.maps.grid import Floats, Grid
from neurocourse.maps.names import ROOT
from neurocourse.maps.placing import positions
from neurocourse.maps.schema import MapParams
from neurocourse.maps.simulate import simulate
from neurocourse.maps.training import Settings
from neurocourse.maps.tree import Tree, plant
from neurocourse_client import Client
from tests.stack import running

UGTM_DEFAULT = {"grid": 16, "bases": 4, "width": 0.3**0.5}
FINE = {"grid": 20, "bases": 8, "width": 1.0}


def standardised(table: pd.DataFrame) -> Floats:
    return np.asarray((table - table.mean()) / table.std(ddof=0))


def continuous(people: int) -> pd.DataFrame:
    """Without the binary signs, which ugtm has no model for."""
    return simulate(people, seed=people).measurements.iloc[:, :10]


def ask_ugtm(rows: Floats, shape: dict[str, Any]) -> Any:
    return ask_peer("ugtm", "ugtm_run.py", {"rows": rows.tolist(), **shape})


def flat_map(rows: Floats, shape: dict[str, Any]) -> Tree:
    """Fitted, and with everyone placed, as ugtm's is."""
    tree = plant(from_arrays(rows), Settings(Grid(*shape.values())))
    project(tree, rows)
    return tree


def project(tree: Tree, rows: Floats) -> Floats:
    return positions(tree.sheets[ROOT], from_arrays(rows), tree.grid).mean


def beside_ugtm(what: str, table: pd.DataFrame, shape: dict[str, Any]) -> float:
    """Gives ugtm's seconds."""
    rows = standardised(table.select_dtypes("number"))
    what += f", {shape['grid']}² nodes and {shape['bases']}² bases"
    theirs, tree, rounds = ask_ugtm(rows, shape), flat_map(rows, shape), 3 if len(rows) < 5000 else 1
    ours = cpu_seconds(partial(flat_map, rows, shape), rounds)
    compare(f"Flat map of {what}", ours, "ugtm", theirs["fit"], target=3)
    density = tree.log_densities(from_arrays(rows)).mean()
    print(f"  mean log density {density:.2f}; ugtm {theirs['log_density']:.2f}")
    whole = partial(analyse, MapParams(depth=1, **shape), table=table)
    compare("  the whole analysis, with its tables", cpu_seconds(whole, rounds), "ugtm", theirs["fit"])
    compare("  projection", cpu_seconds(partial(project, tree, rows)), "ugtm", theirs["project"])
    return float(theirs["fit"])


def main() -> None:
    peer = {}
    for people, shape in ((200, UGTM_DEFAULT), (1000, UGTM_DEFAULT), (1000, FINE), (10_000, UGTM_DEFAULT)):
        seconds_taken = beside_ugtm(f"{people:,} people", continuous(people), shape)
        if shape is UGTM_DEFAULT:
            peer[people] = seconds_taken
    with running() as service:
        for people in (1000, 10_000):
            study = Client(service.url, service.admin_key).create_study(f"n{people}", "Simulated", "UTC")
            study.import_table("measurements", continuous(people))
            flat = partial(study.analyze, "cohort-map", depth=1, **UGTM_DEFAULT)
            flat()
            compare(f"Flat map of {people:,} people through HTTP", seconds(flat), "ugtm", peer[people])
            if people == 1000:
                print(f"Default tree through HTTP: {seconds(partial(study.analyze, 'cohort-map')):.3g} s")


if __name__ == "__main__":
    main()
