"""The MNI ICBM152 2009a symmetric template (Fonov et al. 2011), from the copy inside nilearn."""

from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from neurocourse.mri.nifti import unpacked
from neurocourse.mri.volume import Mask, Volume, coarsened


@dataclass(frozen=True)
class Template:
    t1: Volume
    """The brain alone."""
    grey: Volume
    white: Volume
    brain: Volume
    """Each is the share of a voxel that it fills. The brain includes the ventricles."""

    @property
    def tissue(self) -> Mask:
        return self.grey.data + self.white.data > 0.5


def read_map(name: str) -> Volume:
    """`t1`, `gm` or `wm` at 1 mm, from 0 to 1. Importing nilearn for its loaders would take seconds."""
    package = find_spec("nilearn")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'nilearn'", name="nilearn")
    folder = Path(package.origin).parent / "datasets" / "data"
    volume = unpacked((folder / f"mni_icbm152_{name}_tal_nlin_sym_09a_converted.nii.gz").read_bytes())
    return volume.holding(volume.data / 255)


@cache
def template(mm: int = 2) -> Template:
    """At 2 mm or a multiple of it. Every image in MNI space is on one of these grids."""
    if mm > 2:
        return Template(*(coarsened(volume, mm) for volume in vars(template()).values()))
    t1 = read_map("t1")
    maps = (t1, read_map("gm"), read_map("wm"), t1.holding(t1.data > 0))
    return Template(*(coarsened(volume, mm) for volume in maps))
