"""Time and memory of the whole of `als-mogp`, as a simulated cohort grows tenfold."""

from functools import partial

from benchmarks.costs import print_growth
from neurocourse.als.simulate import simulate
from neurocourse.mogp.analysis import analyse
from neurocourse.mogp.schema import MogpParams

if __name__ == "__main__":
    analyse(*simulate(40)[:2], MogpParams(sweeps=10))
    for n in (500, 5000):
        print_growth(f"als-mogp, {n:,} patients", partial(analyse, *simulate(n, seed=n)[:2], MogpParams()))
