"""Runs in ANTsPy's environment: from a T1 and a T2 to their ratio in MNI space, with its quick settings.

Prints the seconds that this took, and where each scan's transform puts the given MNI points.
"""

import json
import sys
import time
from pathlib import Path

import ants
import numpy as np

folder = Path(sys.argv[1])
template = ants.image_read(str(folder / "template.nii.gz"))
mask = template > 0.1

start = time.perf_counter()
t1, t2 = (ants.image_read(str(folder / f"{name}.nii.gz")) for name in ("t1", "t2"))
t1, t2 = (ants.n4_bias_field_correction(scan, mask=scan > scan.mean()) for scan in (t1, t2))
rigid = ants.registration(t1, t2, "QuickRigid", random_seed=1, outprefix=str(folder / "rigid"))
affine = ants.registration(
    template, t1, "AffineFast", mask=mask, random_seed=1, outprefix=str(folder / "mni")
)
ratio = t1.new_image_like(rigid["warpedmovout"].numpy() / t1.numpy().clip(1))
ants.image_write(
    ants.apply_transforms(template, ratio, affine["fwdtransforms"]), str(folder / "ratio.nii.gz")
)
seconds = time.perf_counter() - start

flip = np.array([-1, -1, 1])  # ITK counts towards the left and the back.
to_t1, to_t2 = (ants.read_transform(each["fwdtransforms"][0]) for each in (affine, rigid))
in_t1 = [to_t1.apply_to_point(point) for point in np.load(folder / "points.npy") * flip]
in_t2 = [to_t2.apply_to_point(point) for point in in_t1]
print(json.dumps({"seconds": seconds, "t1": (in_t1 * flip).tolist(), "t2": (in_t2 * flip).tolist()}))
