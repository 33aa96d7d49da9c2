"""EMG recordings, blink-reflex features, and the classifier that learns groups from them."""

from neurocourse.blink.schema import EmgParams, EmgResult, Limits, Mapping
from neurocourse.boosting.schema import ClassifierParams, ClassifierResult, ScoreParams, ScoreResult
from neurocourse.records.blink import BlinkFeature
from services.kinds import Analysis, Entry, RecordKind, Standing, StudySetting, Upload

_FIGURES = "neurocourse.boosting.figures"
_CITATION = (
    "Machine learning for exploring neurophysiological functionality in multiple sclerosis based on "
    "trigeminal and hand blink reflexes"
)

EMG = Upload(
    name="emg",
    title="EMG recording",
    params=EmgParams,
    result=EmgResult,
    adapter="workers.adapters.blink:read_upload",
    figures="neurocourse.blink.figures",
    methods=(
        "Mains hum was fitted before each stimulus and subtracted, as was the exponential tail of the "
        "stimulus artefact and any slower recovery of the amplifier, and the artefact itself was bridged. "
        "Bursts were detected in the 1 ms difference of the signal by a cumulative sum test, and their "
        "onset taken as the posterior median of the moment at which the variance began to rise. Sweeps with "
        "missing or clipped samples, or a baseline over three times the recording's median, were rejected. "
        "Areas were measured on the forward band-passed, rectified signal, less its baseline. "
        "Features were the latency, duration and area of each "
        f'condition\'s rectified average, as in "{_CITATION}"; its onset was the first sustained rise above '
        "both 3 SD of the baseline and a twentieth of the peak."
    ),
)

FEATURES = RecordKind("blink-features", BlinkFeature, computed=True)

_SCORE = Analysis(
    name="blink-score",
    title="Blink-reflex score",
    params=ScoreParams,
    result=ScoreResult,
    adapter="workers.adapters.blink:score_people",
    figures=_FIGURES,
    model_from=("blink-classifier",),
    methods=(
        "Each person was scored by a stored AdaBoost ensemble of stumps. The score is the sum of the stumps' "
        "votes over the largest possible sum, and a feature's contribution is the part cast by its stumps."
    ),
)

ENTRIES: list[Entry] = [
    EMG,
    FEATURES,
    StudySetting("emg-mapping", Mapping),
    StudySetting("blink-limits", Limits),
    Analysis(
        name="blink-classifier",
        title="Blink-reflex classifier",
        params=ClassifierParams,
        result=ClassifierResult,
        adapter="workers.adapters.blink:train_classifier",
        figures=_FIGURES,
        methods=(
            f'Following "{_CITATION}", AdaBoost on decision stumps was assessed by stratified nested '
            "cross-validation, whose inner loop chose the algorithm (SAMME or SAMME.R), the learning rate and "
            "the number of stumps by accuracy. Each stump learnt the side of missing values from its own "
            "training rows. Proportions have Wilson 95% intervals. The whole nested procedure was repeated on "
            "permuted data, giving p = (1 + b) / (1 + B) with ties counted in b. Models were compared by exact "
            "McNemar tests of their held-out predictions."
        ),
    ),
    _SCORE,
    Standing(
        name="blink-refresh",
        title="Blink-reflex score for new data",
        key="blink-score",
        result=ScoreResult,
        adapter="workers.adapters.blink:refresh_scores",
        figures=_FIGURES,
        depends_on=(FEATURES.name, "measurements"),
        scorer=_SCORE,
        groups=("predicted",),
    ),
]
