"""ALS stratification beside the authors' ClusTric, and through HTTP.

NEUROCOURSE_CLUSTRIC names a checkout of github.com/LxMLearners/ClusTric.
"""

import json
import os
import statistics
import subprocess
import tempfile
from datetime import date, timedelta
from pathlib import Path

from benchmarks.timing import compare, peer_python, seconds
from neurocourse.als.clustering import find_groups
from neurocourse.als.cohort import gather
from neurocourse.als.scale import ITEMS
from neurocourse.als.schema import Method, StratificationParams
from neurocourse.als.simulate import simulate
from tests import stack
from tests.service.driver import new_study, ok

PAPER = StratificationParams(preset="paper").method
THEIR_FEATURES = ["ALSFRSb", "ALSFRSsUL", "ALSFRSsLL", "ALSFRSsT", "R", "ALSFRS-R", "MITOS-stage"]

# Times their mining, distances and Ward only: not their imports, unused correlations, indices or plots.
PEER = """
import contextlib, os, runpy, sys, time
source, config, patients = sys.argv[1:]
sys.path.insert(0, source)
import constants, pandas as pd
from similarity_utils import compute_similarity_matrix
import compute_similarities
from sklearn.cluster import AgglomerativeClustering
from tabfiles_utils import tab_from_baseline_temporal

def script(name, *arguments, output=os.devnull):
    sys.argv = [name, *arguments]
    with open(output, "w") as file, contextlib.redirect_stdout(file):
        runpy.run_path(os.path.join(source, name), run_name="__main__")

class Transformed(Exception):
    pass

def distances_only(*arguments, **options):
    raise Transformed(compute_similarity_matrix(*arguments, **options)[0])

script("longitudinal_tables_strat.py", "3", config)
table = constants.BASELINE_DIR_T + "3TPS/3TPS_baseline_temporal.csv"
tab_from_baseline_temporal(table, "input.tab", 3, list(constants.TEMPORAL_FEATURES))
os.mkdir("found")
compute_similarities.compute_similarity_matrix = distances_only
start = time.perf_counter()
settings = f"-f input.tab -sT 2 -sS 1 -sG {int(patients) // 10} -w 0.01 -o 1 -mv 0.5"
script("TCtriCluster.py", *settings.split(), output="found/out_1.txt")
try:
    compute_similarities.sim_matrix_tric(3, table, "found", "matrices/")
except Transformed as done:
    AgglomerativeClustering(4, linkage="ward").fit(done.args[0])
    print(time.perf_counter() - start)
"""


def authors_seconds(windows, checkout):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [
            ",".join(map(str, [number, *row]))
            for number, own in enumerate(windows.astype(int))
            for row in own
        ]
        (folder / "visits.csv").write_text("\n".join([",".join(["REF", *THEIR_FEATURES]), *rows]))
        settings = {"DATA_FILE": "visits.csv", "TOP_FOLDER": "out/", "MIN_APP": 3, "REF_FEATURE": "REF"}
        features = {
            "INCLUDE_STATIC": False,
            "TEMPORAL_FEATURES": dict.fromkeys(THEIR_FEATURES, "categorical"),
        }
        (folder / "config.yaml").write_text(json.dumps(settings | features))
        source = Path(checkout).resolve() / "src" / "triclustering"
        command = [
            peer_python("clustric").absolute(),
            "-B",
            "-c",
            PEER,
            source,
            "config.yaml",
            str(len(windows)),
        ]
        return float(subprocess.check_output(command, cwd=folder, text=True).split()[-1])


def windows_of(cohort, method):
    return gather(cohort.visits, cohort.participants, None, method).first.values


def clustering_seconds(cohort, method):
    windows = windows_of(cohort, method)
    return statistics.median(seconds(lambda: find_groups(windows, method)) for _ in range(7))


def beside_the_authors(patients, target):
    cohort, checkout = simulate(patients, seed=2027), os.environ.get("NEUROCOURSE_CLUSTRIC")
    if not checkout:
        print(f"{patients} patients: ClusTric skipped, as NEUROCOURSE_CLUSTRIC is not set")
        return None
    theirs = authors_seconds(windows_of(cohort, PAPER), checkout)
    for name, method in (("defaults", Method()), ("preset paper", PAPER)):
        what = f"Mining, transform and clustering, {patients} patients, {name}"
        compare(what, clustering_seconds(cohort, method), "ClusTric", theirs, target=target)
    return theirs


def through_http(theirs):
    cohort = simulate(983, seed=2027)
    with stack.running() as service:
        driver = new_study(service)
        study = driver.client
        study.import_table("participants", cohort.participants)
        study.import_table("alsfrs", cohort.visits)
        model = study.analyze("als-stratification")
        ours = seconds(lambda: study.analyze("als-stratification", seed=1))
        what = "Through HTTP, 983 patients, with stability, survival and the forecast models"
        compare(what, ours, "ClusTric's three steps", theirs) if theirs else print(f"{what}: {ours:.3g} s")
        study.activate("als-prediction", model)
        study.enrol("new")

        def refresh(number):
            form = {item: 4 for item in ITEMS if item != "q5b"} | {
                "date": str(date(2020, 1, 1) + timedelta(90 * number))
            }
            job = ok(driver.post("participants/new/alsfrs", form))["job"]
            assert ok(driver.get(f"/v1/jobs/{job}", wait=60))["status"] == "succeeded"

        waits = [seconds(lambda number=number: refresh(number)) for number in range(12)]
        print(f"From posting a visit to its prediction: {statistics.median(waits[3:]):.3f} s")


if __name__ == "__main__":
    beside_the_authors(200, target=2)
    through_http(beside_the_authors(983, target=200))
