"""MRI uploads, the images that they give, and group maps of those."""

import db.mri  # noqa: F401  Only workers use its table, but the schema must have it.
from neurocourse.mri.schema import GroupMapParams, GroupMapResult, MriParams, MriResult
from neurocourse.records.mri import MriImage
from services.kinds import Analysis, Entry, RecordKind, Upload

_IMAGES = (
    "Each T1 was registered to the MNI ICBM152 2009a symmetric template (Fonov et al. 2011) by an affine "
    "transform, and the T2 rigidly to the T1, both by mutual information. Coil bias was removed as a cubic in "
    "log intensity, fitted together with a mixture of tissues under the template's priors. The ratio of the "
    "scans, as proposed by Irene et al. (2025, doi:10.1101/2025.05.16.25327776), was taken within the brain, "
    "scaled to a median of 1 in white matter, and resampled to 2 mm."
)

IMAGES = RecordKind("mri-images", MriImage, computed=True)

ENTRIES: list[Entry] = [
    Upload(
        name="mri",
        title="MRI scans",
        params=MriParams,
        result=MriResult,
        adapter="workers.adapters.mri:read_upload",
        figures="neurocourse.mri.figures",
        extra="mri",
        identified=True,
        methods=(
            "DICOM files were de-identified by the basic confidentiality profile of PS3.15, retaining safe "
            f"private attributes, and converted by dcm2niix. {_IMAGES}"
        ),
    ),
    IMAGES,
    Analysis(
        name="mri-group-map",
        title="MRI group map",
        params=GroupMapParams,
        result=GroupMapResult,
        adapter="workers.adapters.mri:group_map",
        figures="neurocourse.mri.figures",
        extra="mri",
        model_from=("fatigue-phenotypes",),
        methods=(
            f"{_IMAGES} Its logarithm was smoothed within grey and white matter, and a linear model of group and "
            "covariates was fitted at each voxel, with each group weighted by its variance over the whole map. "
            "The family-wise error rate was controlled, two-sided, by the distribution of the maximum statistic "
            "under Freedman-Lane permutation of the weighted residuals and, to allow for variances that differ "
            "locally, under flips of their signs; the larger p was taken. Clusters are significant voxels that "
            "touch; intervals at their peaks are simultaneous over the map."
        ),
    ),
]
