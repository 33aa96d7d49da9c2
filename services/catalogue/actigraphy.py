"""Actigraphy, and what the phone app needs."""

from neurocourse.actigraphy.schema import ActigraphyParams, ActigraphyResult
from neurocourse.prompts.schema import PromptRules, Refitted
from neurocourse.records.nights import Night
from services.kinds import Entry, RecordKind, Standing, StudySetting, Upload

ENTRIES: list[Entry] = [
    Upload(
        name="actigraphy",
        title="Actigraphy",
        params=ActigraphyParams,
        result=ActigraphyResult,
        adapter="workers.adapters.actigraphy:read_upload",
        figures="neurocourse.actigraphy.figures",
        personal=True,
        methods=(
            "The device's clock was given the UTC offset in force at the start of the recording. Non-wear was "
            "time flagged by the device, or stillness of 3 hours or more (90 minutes outside the main sleep). "
            "Rest was found as the spans in which quiet minutes, judged against the wearer's own activity, "
            "most outnumbered active ones; the longest rest of at least 160 minutes to end on a date was its "
            "night. Unless hidden, button presses and the vendor's intervals settled a night's ends. Epochs "
            "were scored by the Oakley, Cole-Kripke and Sadeh rules as Actiware and ActiLife apply them, and "
            "raw acceleration by van Hees's arm-angle rule. Interdaily stability and intradaily variability "
            "were computed from hourly means over whole days, and L5 and M10 from the average day."
        ),
    ),
    RecordKind("nights", Night, personal=True, computed=True, in_summary=7),
    Standing(
        name="fatigue-refresh",
        title="Fatigue curves for new data",
        key="fatigue",
        result=Refitted,
        adapter="workers.adapters.curves:refit",
        depends_on=("checkins", "sleep-diary", "nights", "waves", "participants"),
        groups=("phenotype",),
        personal=True,
    ),
    StudySetting("schedule", PromptRules),
]
