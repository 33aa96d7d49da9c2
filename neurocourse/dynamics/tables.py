"""A solution as tables. They are long, so that a model's names never become column names."""

from typing import Any

import numpy as np
import pandas as pd

from neurocourse.dynamics.polynomials import Floats
from neurocourse.dynamics.trajectory import Trajectory


def grid_of(trajectory: Trajectory) -> Floats:
    return np.linspace(0, trajectory.mesh.duration, trajectory.mesh.system.params.grid)


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _texts(names: list[str], each: int) -> Any:
    """Many times quicker than having pandas convert every row's text."""
    return pd.array(names, "str").repeat(each)


def _role(trajectory: Trajectory, name: str) -> str:
    system = trajectory.mesh.system
    if name in system.columns:
        return "state" if name in system.model.rates else "unknown"
    return "control" if name in system.params.controls else "definition"


def solution_tables(trajectory: Trajectory, half_band: Floats | None = None) -> dict[str, pd.DataFrame]:
    system, times = trajectory.mesh.system, grid_of(trajectory)
    tables = {}
    if names := system.scalar_names:
        values = _finite(trajectory.scalars(times))
        columns = {
            "variable": _texts(names, len(times)),
            "role": _texts([_role(trajectory, name) for name in names], len(times)),
            "t": np.tile(times, len(names)),
            "value": values.T.ravel(),
        }
        if half_band is not None:
            columns |= {"low": (values - half_band).T.ravel(), "high": (values + half_band).T.ravel()}
        tables["trajectory"] = pd.DataFrame(columns)
    if names := system.field_names:
        _, t, x = np.meshgrid(range(len(names)), times, system.positions, indexing="ij")
        values = _finite(trajectory.fields(times)).swapaxes(0, 1)
        tables["fields"] = pd.DataFrame(
            {"variable": _texts(names, t[0].size), "t": t.ravel(), "x": x.ravel(), "value": values.ravel()}
        )
    tables["residuals"] = _residuals(trajectory, times)
    return tables


def _residuals(trajectory: Trajectory, times: Floats) -> pd.DataFrame:
    """In each equation's own units; for a field, the largest along x. Grid times are often nodes, so go between."""
    system, times = trajectory.mesh.system, times[:-1] + np.diff(times) / 2
    points = trajectory.mesh.at(times)
    left = _finite(np.abs(trajectory.residuals(points, trajectory.moments(points))))
    owners = system.owners[: system.states]
    found = {f"{name}'": left[:, np.flatnonzero(owners == name)].max(axis=1) for name in system.model.rates}
    found |= {f"algebraic {at + 1}": left[:, system.states + at] for at in range(len(system.model.algebraic))}
    columns = {"equation": _texts(list(found), len(times)), "t": np.tile(times, len(found))}
    return pd.DataFrame(columns | {"residual": np.concatenate(list(found.values()))})
