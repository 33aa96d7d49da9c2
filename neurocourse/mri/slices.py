"""The small arrays from which the gateway draws slices."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from neurocourse.mri.template import Template, template
from neurocourse.mri.volume import Mask, Volume


@cache
def _near_brain() -> Mask:
    """Enough to judge the fit at the brain's edge, and too little to show a face."""
    return np.asarray(ndimage.binary_dilation(template().brain.data > 0.5, iterations=3))


def as_grey(in_mni: Volume) -> NDArray[np.uint8]:
    white = np.percentile(in_mni.data[template().brain.data > 0.5], 99) or 1
    return np.asarray((in_mni.data * _near_brain() * (255 / white)).clip(0, 255), np.uint8)


def backdrop(maps: Template) -> dict[str, NDArray[Any]]:
    return {"template": (maps.t1.data * 255).astype(np.uint8), "affine": maps.t1.affine}
