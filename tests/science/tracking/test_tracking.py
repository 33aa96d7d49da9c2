import json

import numpy as np
import pandas as pd
import pytest

from neurocourse.errors import InputError
from neurocourse.series.select import by_person, select
from neurocourse.tracking.analysis import analyse
from neurocourse.tracking.departures import find_departures
from neurocourse.tracking.live import updater
from neurocourse.tracking.schema import AlertRule, LiveTracking, TrackingParams
from neurocourse.tracking.simulate import simulate


def run(records, **options):
    params = TrackingParams(**options)
    return analyse(select(records, params.series), records[["participant"]].drop_duplicates(), params)


def departures(ratings):
    rows = select(ratings, "fatigue").rows
    return [
        find_departures(rows["value"].to_numpy()[own], AlertRule(), (0, 10)) for _, own in by_person(rows)
    ]


def on_reference(reference_data, file, model):
    known = json.loads((reference_data / "tracking/expected.json").read_text())["series"][file]
    records = pd.read_csv(reference_data / "tracking" / file).assign(participant="P", name="x")
    person = run(records, series="x", model=model, lags=known["lags"]).tables["participants"].iloc[0]
    rmse = {name: scores["rmse"] for name, scores in known["models"].items()}
    assert person[["persistence_rmse", "ar_rmse"]].tolist() == pytest.approx(
        [rmse["persistence"], rmse["fixed_ar"]]
    )
    return person, rmse


def test_on_the_load_series_the_filter_is_filterpys_and_the_network_beats_river(reference_data):
    person, rmse = on_reference(reference_data, "load_england_wales_2000.csv", "ran")
    assert person["kalman_rmse"] == pytest.approx(rmse["filterpy random-walk Kalman"])
    assert person["rmse"] < min(value for name, value in rmse.items() if name.startswith("river"))


def test_on_the_exchange_rate_auto_is_no_worse_than_persistence(reference_data):
    person, _ = on_reference(reference_data, "fx_usd_per_dem_1980_1987.csv", "auto")
    assert person["rmse"] == pytest.approx(person["persistence_rmse"], rel=0.01)


def test_ratings_are_forecast_better_than_by_persistence_with_honest_intervals():
    ratings = simulate(25, 50)
    outcome = run(ratings)
    forecasts, result = outcome.tables["forecasts"], outcome.result
    assert result.models[0].ratio_high < 0.9 and 0.93 < result.coverage < 0.97
    assert result.rmse == pytest.approx(np.sqrt(((forecasts["value"] - forecasts["expected"]) ** 2).mean()))
    assert forecasts["low"].min() == 0 and forecasts["high"].max() <= 10
    units = outcome.tables["sensitivity"].groupby("distance")["units"].mean()
    assert units[0.25] > units[2] + 2
    assert run(ratings.sample(frac=1, random_state=1)).result == result


def test_short_series_are_left_out_and_tables_keep_their_columns():
    ratings = pd.concat([simulate(1, 30), simulate(2, 3).query("participant == 'T0002'")])
    linear, auto = run(ratings, model="ar").tables, run(ratings).tables
    assert linear["excluded"].to_numpy().tolist() == [["T0002", "fewer than 23 values"]]
    assert all(linear[name].dtypes.equals(auto[name].dtypes) for name in auto) and linear["sensitivity"].empty
    with pytest.raises(InputError, match="Nobody has the 505 values"):
        run(ratings, warmup=500)


@pytest.mark.parametrize("day_to_day", [0, 0.6, 1.2])
def test_stable_people_have_under_one_alert_a_year(day_to_day):
    assert sum(map(len, departures(simulate(60, 365, day_to_day=day_to_day)))) / 60 < 1


@pytest.mark.parametrize(("step", "direction"), [(4, "rise"), (-4, "fall")])
def test_a_lasting_step_raises_one_alert(step, direction):
    found = [[each.direction for each in own] for own in departures(simulate(50, 60, step=step))]
    assert np.mean([own == [direction] for own in found]) > 0.75


def test_a_departure_must_last_and_ends_when_the_level_is_back():
    values = np.zeros(200)
    values[60:63], values[120:140] = 10, 8
    [found] = find_departures(values, AlertRule(), (0, 10))
    assert (found.first, found.raised, found.ended, found.level) == (120, 125, 143, 8)
    assert find_departures(values[:126], AlertRule(), (0, 10)) == [found._replace(ended=None)]


@pytest.mark.parametrize(("place", "wild"), [(0, 1e14), (60, 7070)])
def test_one_wild_measurement_does_not_silence_a_later_alert(place, wild):
    values = np.random.default_rng(0).normal(70, 1, 140) + 8 * (np.arange(140) >= 120)
    values[place] = wild
    [found] = find_departures(values, AlertRule(), (-np.inf, np.inf))
    assert 120 <= found.raised <= 125 and found.usual == pytest.approx(70, abs=0.5)


def test_a_checkpoint_is_used_only_while_the_past_and_the_options_stand():
    ratings, setting = simulate(1, 30), LiveTracking(model="auto")

    def update(rows, checkpoint=None, setting=setting):
        return updater(select(rows, "fatigue"), setting)(slice(None), checkpoint)

    whole = update(ratings).expected
    on_time = update(ratings, update(ratings[:70]).checkpoint)
    late = update(ratings, update(ratings.drop(50)).checkpoint)
    other = update(ratings, update(ratings, setting=LiveTracking(lags=2)).checkpoint)
    assert [(each.resumed, each.expected) for each in (on_time, late, other)] == [
        (True, whole),
        (False, whole),
        (False, whole),
    ]
    assert update(ratings[:39]).expected.reason == "Forecasts start after 40 values."
