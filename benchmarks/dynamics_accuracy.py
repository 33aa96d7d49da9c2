"""`dynamic-model`, with its defaults, against published optima, closed forms and simulated truth."""

import numpy as np

from benchmarks.dynamics import fit, ours
from neurocourse.dynamics import levodopa
from tests.science.dynamics.problems import DELAY, DIFFUSION, OPTIMA, delay_solution, diffusion_solution

if __name__ == "__main__":
    for name, (published, model) in OPTIMA.items():
        found = ours(**model).result.objective
        print(
            f"{name}: {found:.8f} against {published}; relative difference {abs(found / published - 1):.1e}"
        )
    rows = ours(**DELAY).tables["trajectory"]
    print(f"Delay: largest error {np.abs(rows['value'] - delay_solution(rows['t'].to_numpy())).max():.1e}")
    rows = ours(**DIFFUSION).tables["fields"]
    print(
        f"Diffusion: largest error {np.abs(rows['value'] - diffusion_solution(rows['t'], rows['x'])).max():.1e}"
    )
    ratings, truth = levodopa.simulate(300, seed=21)
    rows = (
        fit(ratings).tables["parameters"].join(truth.stack().rename("true"), on=["participant", "parameter"])
    )
    covered = rows["true"].between(rows["low"], rows["high"]).groupby(rows["parameter"]).mean()
    print(
        f"Levodopa: {rows['participant'].nunique()} of 300 fitted; 95% intervals cover",
        covered.round(3).to_dict(),
    )
