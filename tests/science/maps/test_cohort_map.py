import numpy as np
import pandas as pd
import pytest

from neurocourse.errors import InputError
from neurocourse.maps import tree
from neurocourse.maps.analysis import analyse
from neurocourse.maps.figures import FIGURES
from neurocourse.maps.schema import MapParams
from neurocourse.maps.simulate import simulate
from neurocourse.maps.sources import from_measurements, from_table
from neurocourse.plotting import Stored
from tests.science.maps.neighbours import nearest_on_leaf

COHORT = simulate(500, seed=1, missing=0.03)
TABLE = COHORT.measurements
COARSE = {"grid": 10, "bases": 3}


def run(table=TABLE, participants=None, model=None, **params):
    return analyse(MapParams(**params), table=table, participants=participants, model=model)


def coded(values):
    return pd.DataFrame(values).add_prefix("v").assign(participant=[f"P{at:04}" for at in range(len(values))])


@pytest.fixture(scope="module")
def fitted():
    return run(participants=COHORT.participants, **COARSE)


def draw(outcome, name="map", participant=None, **options):
    return FIGURES[name](
        Stored({}, outcome.result.model_dump(), outcome.tables.__getitem__, participant, options)
    )


def test_the_leaves_part_the_subtypes_but_not_the_sites(fitted):
    people, truth = fitted.tables["participants"], COHORT.participants["group"].to_numpy()
    group, site = fitted.result.separation
    assert group.errors == (truth[nearest_on_leaf(people)] != truth).sum() <= 15
    assert site.low < site.chance < site.high
    assert 3 <= fitted.result.leaves <= 5
    assert fitted.result.log_density > fitted.result.root_log_density + 1


def test_each_childs_people_are_in_its_parent_and_the_shortest_message_wins(fitted):
    weights = fitted.tables["positions"].pivot(index="participant", columns="map", values="weight").fillna(0)
    for parent, children in fitted.tables["maps"].groupby("parent")["map"]:
        assert weights[children].sum(axis=1).to_numpy() == pytest.approx(weights[parent].to_numpy(), abs=0.03)
    splits = fitted.tables["splits"]
    assert splits.index[splits["chosen"]].tolist() == splits.groupby("map")["score"].idxmin().tolist()
    steps = (
        fitted.tables["training"].groupby(["parent", "run"], dropna=False)["penalised_log_likelihood"].diff()
    )
    assert steps.min() >= 0


@pytest.mark.parametrize("choose_by", ["message-length", "held-out"])
def test_one_cloud_is_not_split(choose_by):
    cloud = coded(np.random.default_rng(0).normal(size=(300, 5)))
    outcome = run(cloud, choose_by=choose_by, max_children=3, **COARSE)
    assert outcome.result.maps == 1
    assert outcome.tables["training"]["maps"].max() == 3


def test_held_out_people_split_a_cohort_too_small_for_message_length():
    random, side = np.random.default_rng(1), np.arange(160) % 2
    planes = np.einsum("nk,nkd->nd", random.uniform(-1, 1, (160, 2)), random.normal(size=(2, 2, 30))[side])
    table = coded(random.normal(planes + 2 * side[:, None], 0.2))
    assert "needs 302 people" in run(table, **COARSE).warnings[0]
    outcome = run(table, choose_by="held-out", max_children=3, depth=2, **COARSE)
    people = outcome.tables["participants"]
    assert np.abs(draw(outcome, "profiles").data[0].z).max() > 0.9
    assert sorted(pd.crosstab(people["map"], side).to_numpy().ravel()) == [0, 0, 80, 80]


def test_binary_and_categorical_columns_alone_recover_hidden_classes():
    random, kind = np.random.default_rng(2), np.arange(150) % 3
    signs = random.random((150, 18)) < np.where(np.arange(18) % 3 == kind[:, None], 0.9, 0.1)
    table = coded(signs).assign(
        drug=np.array(["a", "b", "c"])[(kind + (random.random(150) < 0.2)) % 3], kind=kind
    )
    outcome = run(table, depth=1, categorical=["drug"], ignore=["kind"], **COARSE)
    assert outcome.tables["columns"]["kind"].value_counts().to_dict() == {
        "binary": 18,
        "categorical": 1,
        "unused": 1,
    }
    assert outcome.result.separation[0].errors <= 3
    changed = run(table.head(2).assign(drug="new"), model=outcome.model)
    assert changed.warnings == ["2 values of drug are new to the model, and count as missing."]
    assert changed.tables["participants"]["columns"].tolist() == [18, 18]


def test_children_start_at_the_points_given_and_leave_their_parent_alone(fitted):
    root = fitted.tables["positions"].query("map == 'M1'")
    groups = COHORT.participants["group"]
    points = (
        root[["x", "y"]].groupby(groups).median().loc[["tremor", "gait", "cognitive"]].to_numpy().tolist()
    )
    split = run(model=fitted.model, children={"M1": points})
    assert split.tables["maps"]["map"].tolist() == ["M1", "M1.1", "M1.2", "M1.3"]
    leaves = split.tables["participants"]["map"].groupby(groups).agg(lambda names: names.mode()[0])
    assert leaves[["tremor", "gait", "cognitive"]].tolist() == ["M1.1", "M1.2", "M1.3"]
    pd.testing.assert_frame_equal(split.tables["positions"].query("map == 'M1'"), root)
    with pytest.raises(InputError, match="point 2 of M1 draws fewer"):
        run(model=fitted.model, children={"M1": [[0, 0], [0, 0]]})
    with pytest.raises(InputError, match=r"no map M1\.8"):
        run(model=fitted.model, children={"M1.8": points})


def test_people_are_placed_as_in_training_whoever_comes_with_them(fitted):
    alone = run(TABLE.iloc[[7]], model=fitted.model)
    expected = fitted.tables["participants"].iloc[[7]].reset_index(drop=True)
    pd.testing.assert_frame_equal(alone.tables["participants"], expected)
    for name in alone.figures:
        assert draw(alone, name).data


def test_new_people_join_their_subtype_and_a_stranger_is_flagged(fitted):
    new = simulate(200, seed=2, first=1000)
    new.measurements.loc[0, "gait_speed"] = 1e9
    placed = run(new.measurements.drop(columns="falls"), model=fitted.model)
    people, known = placed.tables["participants"], fitted.tables["participants"]
    guessed = COHORT.participants["group"].to_numpy()[nearest_on_leaf(people, known)]
    assert (guessed == new.participants["group"]).mean() > 0.93
    assert people["unusual"][0]
    assert placed.result.n_unusual <= 10
    assert placed.warnings[0] == "Nobody has a value of falls."


def test_order_and_scale_make_no_difference():
    shuffled = (
        TABLE.head(80).sample(frac=1, random_state=0).iloc[:, ::-1].eval("gait_speed = gait_speed * 1024")
    )
    first, second = (run(table, **COARSE).tables["participants"] for table in (TABLE.head(80), shuffled))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_a_large_cohort_is_started_on_a_sample_and_finished_on_everyone(monkeypatch):
    monkeypatch.setattr(tree, "SAMPLE", 250)
    outcome = run(depth=2, max_children=3, **COARSE)
    leaves = outcome.tables["maps"].query("leaf")
    assert outcome.tables["training"].query("parent.isna()")["run"].max() == 2
    assert len(leaves) > 1
    assert (leaves["share"] * 500).to_numpy() == pytest.approx(leaves["n"].to_numpy(), abs=3)


def test_repeated_measurements_give_one_value_in_one_unit():
    rows = [
        ("A", 2, "weight", 80, "kg"),
        ("A", 1, "weight", 70, "kg"),
        ("A", 3, "weight", 190, "lb"),
        ("B", 1, "weight", 60, "kg"),
        ("A", 1, "falls", 0, None),
        ("A", 2, "falls", 1, None),
        ("C", 1, "falls", 0, None),
        ("C", 1, "rare", 5, None),
    ]
    records = pd.DataFrame(rows, columns=["participant", "time", "name", "value", "unit"])
    records["time"] = pd.to_datetime(records["time"], unit="D", utc=True)
    for summary, expected in {"latest": [1, 80], "first": [0, 70], "mean": [1, 75]}.items():
        source = from_measurements(records, summary)
        assert source.frame.loc["A"].tolist() == expected
    assert source.warnings == ["Only values of weight in kg were used."]
    assert list(source.skipped) == ["rare"]
    alone = from_measurements(records[:2], "mean", units={"weight": "kg"})
    assert alone.frame["weight"].tolist() == [75], "two values do not make a model's measure binary"
    assert from_measurements(records, named=["weight"], units={"weight": "lb"}).frame["weight"].max() == 190


def test_a_table_with_several_rows_a_person_needs_where():
    twice = pd.concat([TABLE.assign(visit=1), TABLE.assign(visit=2, gait_speed=0.0)])
    with pytest.raises(InputError, match=r"several rows a person.*visit"):
        from_table(twice)
    assert from_table(twice, {"visit": "2"}).frame["gait_speed"].eq(0).all()


def test_unusable_columns_and_people_are_listed():
    table = TABLE.head(40).assign(same=0.3, rare=[1.0, 2.0, 3.0] + [np.nan] * 37, map=np.arange(40.0))
    table["tiny"] = table["map"] * 1e-200
    table.loc[5, "tremor_score":"falls"] = np.nan
    outcome = run(table, COHORT.participants.head(41), **COARSE)
    assert outcome.tables["columns"].dropna(subset="reason")["column"].tolist() == [
        "rare",
        "same",
        "time",
        "tiny",
    ]
    assert outcome.tables["excluded"]["reason"].tolist() == ["fewer than half of the columns", "no data"]
    assert draw(outcome, colour="map_").layout.meta["options"]["colour"] == "map_"


@pytest.mark.parametrize(
    ("table", "params", "message"),
    [
        (TABLE.head(9), {}, "9 people"),
        (TABLE[["participant", "gait_speed"]], {}, "needs two columns"),
        (TABLE, {"columns": ["gait_speed", "height"]}, "no values of `height`"),
        (TABLE, {"categorical": ["gait_speed"]}, "a category may have 20"),
        (coded(np.indices((20, 26))[0]), {"categorical": [f"v{at}" for at in range(26)]}, "limit is 500"),
        (TABLE.drop(columns="participant"), {}, "no column `participant`"),
    ],
)
def test_what_cannot_be_mapped_is_refused_with_the_cause(table, params, message):
    with pytest.raises(InputError, match=message):
        run(table, **params)


def test_a_click_opens_the_persons_child_and_its_people_are_lit_above(fitted):
    leaves = fitted.tables["participants"].query("probability > 0.5").set_index("participant")["map"]
    opens = {
        text.split(":")[0]: data["options"]["map"]
        for trace in draw(fitted).data
        if trace.mode == "markers" and trace.text
        for text, data in zip(trace.text, trace.customdata, strict=True)
    }
    assert all(leaf.startswith(opens[code]) and opens[code] != "M1" for code, leaf in leaves.items())

    above = [trace for trace in draw(fitted, map="M1.2").data if trace.xaxis == "x2"]
    lit = {text.split(":")[0] for trace in above if trace.name != "others" for text in trace.text}
    assert lit == set(fitted.tables["positions"].query("map == 'M1.2'")["participant"])
    assert {data["options"]["map"] for trace in above for data in trace.customdata} == {"M1"}

    code = leaves.index[0]
    assert draw(fitted, participant=code).layout.meta["options"]["map"] == leaves[code]


def test_one_wild_value_does_not_flatten_its_column():
    group, values = np.arange(120) % 2, np.random.default_rng(0).normal(size=(120, 2))
    values[:, 0] += 6 * group
    values[5, 0] = 9999
    table = coded(values)
    outcome = run(table, table[["participant"]].assign(group=group.astype(str)), depth=1, **COARSE)
    assert outcome.result.separation[0].rate < 0.1
    assert outcome.tables["participants"]["unusual"][5]
    assert "Extreme values of v0" in outcome.warnings[0]


def test_a_small_cohorts_map_does_not_call_its_like_unusual():
    table = coded(np.random.default_rng(1).normal(size=(230, 4)))
    assert run(table[30:], model=run(table[:30]).model).result.n_unusual <= 10


def test_a_jobs_counts_and_interval_ends_are_not_mapped_unasked():
    table = coded(np.random.default_rng(0).normal(size=(20, 5)))
    table.columns = ["level", "slope", "level_low", "n", "slope_p_value", "participant"]
    columns = run(table, source_job="job").tables["columns"]
    assert columns.query("kind != 'unused'")["column"].tolist() == ["level", "slope"]
