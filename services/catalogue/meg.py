"""MEG recordings, their window means, and the classifier of groups."""

from neurocourse.meg.schema import MegClassifierParams, MegClassifierResult, MegParams, MegResult
from neurocourse.records.meg import WindowMean
from services.kinds import Analysis, Entry, RecordKind, Upload

_FIGURES = "neurocourse.meg.figures"

MEANS = RecordKind("meg-means", WindowMean, computed=True)

ENTRIES: list[Entry] = [
    MEANS,
    Upload(
        name="meg",
        title="MEG recording",
        params=MegParams,
        result=MegResult,
        adapter="workers.adapters.meg_upload:read_upload",
        figures=_FIGURES,
        extra="meg",
        methods=(
            "Files were read with MNE-Python. In raw data, flat and noisy channels were marked, signal space "
            "separation and a zero-phase low-pass filter were applied, the main pattern of the average blink and "
            "of the average heartbeat was projected out of each kind of sensor, and trials beyond the amplitude "
            "limits were rejected. Each condition's average, less its baseline, was reduced to each channel's "
            "mean over half-open windows."
        ),
    ),
    Analysis(
        name="meg-classifier",
        title="MEG classifier",
        params=MegClassifierParams,
        result=MegClassifierResult,
        adapter="workers.adapters.meg:classify",
        figures=_FIGURES,
        methods=(
            "Following “Facial affect processing in bipolar disorder: a magnetoencephalography study”, each "
            "region's log root mean square of window means was modelled on group, condition and window by a "
            "split-plot analysis of variance, with the Greenhouse-Geisser correction and control of the false "
            "discovery rate across regions. For each region, window and condition, a support vector machine with "
            "a quadratic kernel and balanced class weights was tested by leaving one person out. Channels were "
            "standardised and reduced to principal components inside each fold. The best balanced accuracy over "
            "all cells was compared with the best for permuted groups, giving p = (1 + b) / (1 + B). Accuracy in "
            "new people was estimated by repeating the choice of cell inside each of five stratified folds. "
            "Proportions have Wilson 95% intervals."
        ),
    ),
]
