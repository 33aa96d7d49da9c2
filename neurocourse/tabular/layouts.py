"""The headers that each kind's fields go by."""

from neurocourse.parkinson.layout import UPDRS_LAYOUT
from neurocourse.records.alsfrs import Alsfrs
from neurocourse.records.base import Record
from neurocourse.records.participant import Participant
from neurocourse.records.symptoms import SYMPTOMS, CheckIn, Measurement, SleepDiary
from neurocourse.tabular.cohorts import prepare_people, prepare_visits
from neurocourse.tabular.draft import Layout

# For each item: what it asks, then its header in PRO-ACT and in ALL ALS.
_ITEMS = {
    "1": "speech q1speech speechftorres",
    "2": "salivation q2salivation salivaftorres",
    "3": "swallowing q3swallowing swallowftorres",
    "4": "handwriting q4handwriting hndwritftorres",
    "5a": "cuttingwithoutgastrostomy q5acuttingwithoutgastrostomy utenwogftorres",
    "5b": "cuttingwithgastrostomy q5bcuttingwithgastrostomy utenwgftorres",
    "5": "cuttingfood cutting q5cutting",
    "6": "dressingandhygiene q6dressingandhygiene hygieneftorres dressing",
    "7": "turninginbed q7turninginbed bedclothftorres",
    "8": "walking q8walking walkingftorres",
    "9": "climbingstairs q9climbingstairs stairsftorres stairs",
    "10": "dyspnea r1dyspnea dyspneaftorres dyspnoea r1",
    "11": "orthopnea r2orthopnea orthoftorres orthopnoea r2",
    "12": "respiratoryinsufficiency r3respiratoryinsufficiency respinsftorres r3",
}


def _item_headers(number: str) -> str:
    asked = _ITEMS[number].split()[0]
    # Answer ALS numbers the three respiratory items afresh, as alsfrsr1 to alsfrsr3.
    revised = {"10": "alsfrsr1", "11": "alsfrsr2", "12": "alsfrsr3"}.get(number, "")
    numbered = " ".join(f"{prefix}{number}" for prefix in ("alsfrs", "alsfrsq", "alsfrsrq", "item"))
    return f"{revised} {numbered} q{number}{asked} {number}{asked} {_ITEMS[number]}"


_LAYOUTS = [
    Layout(
        CheckIn,
        {
            "time": "answeredat checkintime",
            "fatigue": "tiredness tired",
            "depression": "depressed depressedmood",
            "anxiety": "anxious",
            "prompted_at": "prompted prompttime scheduledat scheduledtime notifiedat",
        },
        ratings=SYMPTOMS,
    ),
    Layout(
        SleepDiary,
        {
            "wake": "waketime wakeup wakeuptime woke wokeat finalawakening sleepoffset sleepend",
            "bedtime": "bed timetobed wenttobed lightsout sleeponset sleepstart",
            "bedtime_date": "beddate",
        },
    ),
    Layout(
        Measurement,
        {
            "name": "measure measurement testname test variable parameter analyte",
            "value": "testresult result",
            "unit": "units testunit",
        },
        date_is_enough=True,
    ),
    Layout(
        Alsfrs,
        {
            "date": "alsfrsdate alsfrsrdate alsfrsdelta alsfrsdt ftdat",
            **{f"q{number}": _item_headers(number) for number in _ITEMS},
            "gastrostomy": "gastroftorres peg",
            "total": "alsfrsrtotal alsfrst fttotal alsfrsr alsfrstotal",
            "bulbar": "alsfrsb",
            "upper_limb": "alsfrssul",
            "lower_limb": "alsfrssll",
            "trunk": "alsfrsst",
            "respiratory": "r",
        },
        prepare=prepare_visits,
    ),
    Layout(
        Participant,
        {
            "timezone": "tz",
            "site": "centre center siteid redcapdataaccessgroup",
            "group": "arm studyarm cohort treatmentgroup",
            "sex": "gender",
            "birth_year": "yearofbirth yob",
            "birth_date": "dateofbirth dob",
            "age": "",
            "start_date": "enrolmentdate enrollmentdate dateenrolled baselinedate",
            "onset_date": "dateofonset symptomonsetdate onsetdelta onsetdt onsetdays",
            "onset_site": "siteofonset",
            "diagnosis_date": "dateofdiagnosis diagnosisdelta diagdt diagnosisdays",
            "death_date": "dateofdeath deathdays dieddt",
            "last_seen_date": "lastseen lastcontactdate lastfollowupdate lastseendays",
            "died": "subjectdied dead deceased",
            "follow_up": "futime followupdays",
        },
        prepare=prepare_people,
    ),
    UPDRS_LAYOUT,
]


def layout_of(schema: type[Record]) -> Layout:
    """A kind that is not listed here is read by its fields' own names."""
    return next((layout for layout in _LAYOUTS if layout.schema is schema), Layout(schema))
