"""Wake times with markers hidden, beside pyActigraphy's best method, and epoch scores against the vendors'."""

import json
import os
import tempfile
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.actigraphy import START, pyactigraphy
from neurocourse.actigraphy import simulated_files as files
from neurocourse.actigraphy.analysis import analyse
from neurocourse.actigraphy.clock import Clock
from neurocourse.actigraphy.schema import ActigraphyParams
from neurocourse.actigraphy.simulate import habitual_sleeps, simulate

SCORED = {
    "example_01.AWD": "awd",
    "test_sample_aw7.AWD": "awd",
    "test_sample_rpx_eng.csv": "rpx-ENG_UK",
    "test_sample_rpx_fr.csv": "rpx-FR",
}
RULES = {"oakley_threshold_40": "oakley", "ck": "cole_kripke", "sadeh": "sadeh"}
Case = tuple[Path, str, list[datetime]]


def report(title: str, cases: list[Case]) -> None:
    errors: dict[str, list[float]] = {"neurocourse": [], "pyActigraphy (Roenneberg)": []}
    with pyactigraphy() as ask:
        for path, kind, truths in cases:
            nights = analyse(path, Clock.always("UTC"), ActigraphyParams(markers=False)).tables["nights"]
            found = [nights["wake"].dt.tz_localize(None), pd.Series(pd.to_datetime(ask("wakes", path, kind)))]
            for wakes, kept in zip(found, errors.values(), strict=True):
                kept += [(wakes - truth).abs().min().total_seconds() / 60 for truth in truths]
    for name, kept in errors.items():
        apart = np.array(kept)
        print(
            f"{title}, {len(apart)} nights, {name}: median {np.median(apart):.1f} min, mean {apart.mean():.1f}, "
            f"{np.mean(apart <= 15):.0%} within 15 min, {np.mean(apart <= 30):.0%} within 30 min"
        )


def real(folder: Path) -> None:
    expected = json.loads((folder / "expected.json").read_text())["files"]
    for sources in (("vendor", "button"), ("vendor",), ("button",)):
        wakes = {
            name: [
                datetime.fromisoformat(n["wake"]) for n in expected[name]["nights"] if n["source"] in sources
            ]
            for name in SCORED
        }
        cases = [(folder / name, kind, wakes[name]) for name, kind in SCORED.items() if wakes[name]]
        report(f"Against {' or '.join(sources)}", cases)
    for name, facts in expected.items():
        if "vendor_scoring" in facts:
            rule = RULES[facts["vendor_scoring"]["algorithm"]]
            epochs = analyse(folder / name, Clock.always("UTC"), ActigraphyParams()).tables["epochs"]
            scored = epochs[epochs["vendor"].notna()]
            print(
                f"{name}: {rule} equals the vendor on {(scored[rule] == scored['vendor']).sum():,} of {len(scored):,}"
            )


def simulated(folder: Path) -> None:
    cases = []
    for seed in range(20):
        sleeps = habitual_sleeps(START, 14, wake_hour=5 + seed % 5, seed=seed)
        recording = simulate(START, 14, sleeps=sleeps, level=40 * (1 + seed), seed=seed)
        path = folder / f"{seed}.AWD"
        path.write_bytes(files.awd(recording))
        cases.append((path, "awd", [wake for _, wake in recording.sleeps[1:-1]]))
    report("Simulated", cases)


if __name__ == "__main__":
    if reference := os.environ.get("NEUROCOURSE_REFERENCE_DATA"):
        real(Path(reference) / "actigraphy")
    else:
        print("Real files skipped: NEUROCOURSE_REFERENCE_DATA is not set.")
    with tempfile.TemporaryDirectory() as scratch:
        simulated(Path(scratch))
