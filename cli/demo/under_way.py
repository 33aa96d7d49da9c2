"""A simulated study that is running today, so that the console has adherence, silences and alerts to show."""

import numpy as np
import pandas as pd

from neurocourse.tracking.simulate import simulate
from neurocourse_client import Client
from neurocourse_client.study import Study

_DAYS = 42
_STEP_DAY = _DAYS - 6
_DAY, _HOUR = pd.Timedelta(days=1), pd.Timedelta(hours=1)


def load(client: Client, slug: str = "symptom-diary", people: int = 36) -> Study:
    """The fatigue of the first three rose last week, and every seventh person has stopped answering."""
    rng, now = np.random.default_rng(0), pd.Timestamp.now("UTC")
    first = now.normalize() - (_DAYS - 1) * _DAY
    ratings = simulate(people, _DAYS, seed=3, step=4, step_day=_STEP_DAY, stepping=3, start=f"{first:%F}")
    number = np.arange(people)
    began = first + _DAY * pd.Series(np.where(number < 3, 0, rng.integers(0, 26, people)))
    stopped = now - _DAY * pd.Series(np.where(number % 7 == 5, rng.uniform(3, 12, people), 0))
    codes = pd.Series(number + 1).map("MS{:03}".format)

    person = pd.factorize(ratings["participant"])[0]
    kept = ratings["time"].between(began.array.take(person), stopped.array.take(person))
    kept &= rng.random(len(ratings)) < rng.uniform(0.7, 1.15, people)[person]
    ratings = ratings.drop(columns="time_offset").assign(participant=codes.array.take(person))
    for symptom, share in (("depression", 0.3), ("pain", 0.15)):
        usual = rng.uniform(0, 2, people)[person] + share * ratings["fatigue"]
        ratings[symptom] = (usual + rng.normal(0, 0.6, len(ratings))).round().clip(0, 10)
    ratings = ratings[kept]

    mornings = ratings[["participant"]].assign(day=ratings["time"].dt.normalize()).drop_duplicates()
    wake = mornings["day"] + _HOUR * rng.uniform(7.1, 8, len(mornings))
    bedtime = wake - _HOUR * rng.normal(7.8, 0.6, len(mornings))
    diary = mornings[["participant"]].assign(wake=wake.dt.floor("min"), bedtime=bedtime.dt.floor("min"))

    study = client.create_study(slug, "MS symptom diary (simulated)", "UTC")
    details = {
        "participant": codes,
        "group": np.where(number % 3 == 2, "progressive", "relapsing"),
        "site": rng.choice(["Leeds", "Lisbon", "Galway"], people),
        "sex": rng.choice(["F", "F", "M"], people),
        "birth_year": rng.integers(1958, 1998, people),
        "start_date": began.dt.date,
    }
    study.import_table("participants", pd.DataFrame(details))
    study.import_table("sleep-diary", diary)
    study.import_table("checkins", ratings)
    study.call("PUT", "settings/tracking", {"enabled": True, "series": ["fatigue"]})
    return study
