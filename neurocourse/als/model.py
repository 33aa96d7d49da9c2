"""What a stratification leaves for later jobs, and its form as plain named arrays."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, get_args, get_type_hints

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurocourse.als.cohort import Cohort, gather
from neurocourse.als.forecast.occasions import history
from neurocourse.als.forecast.prognosis import Prognosis, fit_prognosis, sample_people
from neurocourse.als.forecast.validation import Baselines, fit_baselines
from neurocourse.als.schema import Method
from neurocourse.als.strata import Strata
from neurocourse.errors import InputError

Array = NDArray[Any]
FORMAT = "als-1"


class Model(NamedTuple):
    strata: Strata
    prognosis: Prognosis
    baselines: Baselines
    units_json: Array

    @property
    def units(self) -> dict[str, str]:
        """Of each measurement among the features."""
        return dict(json.loads(str(self.units_json)))

    def cohort(
        self, visits: pd.DataFrame, participants: pd.DataFrame, measurements: pd.DataFrame | None
    ) -> Cohort:
        """These people's data, read by the model's own settings."""
        return gather(visits, participants, measurements, self.strata.method, self.units)


def train(cohort: Cohort, strata: Strata, seed: int) -> Model:
    past = *history(cohort, sample_people(cohort.first.person, seed)), strata
    return Model(strata, fit_prognosis(*past), fit_baselines(*past), np.array(json.dumps(cohort.units)))


def to_arrays(model: Model) -> dict[str, Array]:
    return {"format": np.array(FORMAT), **_flatten(model, "")}


def from_arrays(arrays: Mapping[str, Array]) -> Model:
    if "format" not in arrays or str(arrays["format"]) != FORMAT:
        raise InputError("That job holds no ALS model. Name an als-stratification job that found groups.")
    model: Model = _build(Model, arrays, "")
    return model


def _flatten(parts: Any, prefix: str) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    for name, part in parts._asdict().items():
        if isinstance(part, tuple):
            arrays |= _flatten(part, f"{prefix}{name}.")
        elif part is not None:
            arrays[prefix + name] = np.array(part.model_dump_json()) if isinstance(part, Method) else part
    return arrays


def _build(kind: Any, arrays: Mapping[str, Array], prefix: str) -> Any:
    """The named tuple `kind` from the arrays under `prefix`. A part that was None has no arrays."""
    parts = {}
    for name, hint in get_type_hints(kind).items():
        nested = [option for option in (hint, *get_args(hint)) if hasattr(option, "_fields")]
        if nested:
            inner = f"{prefix}{name}."
            was_none = nested[0] is not hint and not any(key.startswith(inner) for key in arrays)
            parts[name] = None if was_none else _build(nested[0], arrays, inner)
        elif hint is Method:
            parts[name] = Method.model_validate_json(str(arrays[prefix + name]))
        else:
            parts[name] = arrays.get(prefix + name)
    return kind(**parts)
