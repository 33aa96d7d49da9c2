"""The layouts of ALS cohorts (PRO-ACT, Answer ALS), and the ways that tables state birth and death."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from neurocourse.errors import InputError
from neurocourse.tabular.draft import Draft, Mask, Source, only_where, translated
from neurocourse.tabular.moments import day_zero, head
from neurocourse.tabular.numbers import parse_numbers, without_missing
from neurocourse.tabular.table import filled, simplified
from neurocourse.tabular.times import parse_times

_YES = ("yes", "y", "true", "1", "1.0", "dead", "died", "deceased", "checked")
_NO = ("no", "n", "false", "0", "0.0", "alive", "censored", "unchecked")
_ONSET_FLAGS = {
    "siteofonsetlimb": "limb",
    "siteofonsetbulbar": "bulbar",
    "siteofonsetlimbandbulbar": "limb_and_bulbar",
    "siteofonsetspine": "spine",
    "siteofonsetother": "other",
    "hxli": "limb",
    "hxgblb": "bulbar",
    "hxax": "axial",
    "hxgen": "generalised",
}


def _among(cells: pa.StringArray, words: tuple[str, ...]) -> Mask:
    return np.asarray(pc.is_in(pc.utf8_lower(cells), pa.array(words)))


def _yes_or_no(draft: Draft, target: str) -> tuple[Mask, Mask]:
    source = draft.sources[target]
    yes, no = _among(source.cells, _YES), _among(source.cells, _NO)
    message = f"must be yes or no; say what other codes mean with the option `recode={target}:CODE=yes`"
    draft.refuse(draft.given(target) & ~yes & ~no, source.column, message)
    return yes, no


def prepare_visits(draft: Draft) -> None:
    _split_item_5(draft)
    old_item = draft.place("q10respiratory")
    if old_item is None:
        return
    # PRO-ACT keeps the 40-point scale and the revised one in the same file.
    old_total = draft.place("alsfrstotal")
    if "total" in draft.sources and simplified(draft.sources["total"].column) == "alsfrstotal":
        draft.drop("total", "")
    scored = draft.given(*draft.layout.schema.at_least_one)
    for place in (old_item,) if old_total is None else (old_item, old_total):
        draft.uses[place] = (None, "belongs to the old 40-point scale")
        scored |= filled(draft.table.columns[place])
    draft.leave_out(~scored, "holds no scores")
    draft.leave_out(
        ~draft.given("q10", "q11", "q12", "total"),
        "scored on the old 40-point ALSFRS, which lacks the three respiratory items of the ALSFRS-R",
    )


def _split_item_5(draft: Draft) -> None:
    sources = draft.sources
    if "q5" not in sources or "q5a" in sources or "q5b" in sources:
        draft.drop("q5", "q5a and q5b are read instead")
        draft.drop("gastrostomy", "needed only with a single column for item 5")
        return
    if "gastrostomy" in sources:
        tube = _yes_or_no(draft, "gastrostomy")[0]
    else:
        tube = np.zeros(len(draft.person), dtype=bool)
        draft.findings.remarks.append(
            "Item 5 has one column and none tells of a gastrostomy, so it is stored as q5a. "
            "The sums are right, but King's stage 4A cannot be detected."
        )
    sources["q5a"], sources["q5b"] = only_where(sources["q5"], ~tube), only_where(sources["q5"], tube)


def prepare_people(draft: Draft) -> None:
    if draft.place("racewt") is not None and "sex" in draft.sources:  # Answer ALS's demographics
        sex = draft.sources["sex"]
        draft.sources["sex"] = replace(
            sex, cells=translated(sex.cells, lambda code: {"1": "M", "2": "F"}.get(code, code))
        )
    _onset_site(draft)
    _birth_year(draft)
    if "died" in draft.sources:
        _vital_status(draft)
    elif "follow_up" in draft.sources and not draft.is_mapped("follow_up"):
        draft.drop("follow_up", "says nothing without `map=died:COLUMN`")
    elif "follow_up" in draft.sources:
        raise InputError("`follow_up` needs a column that tells who died. Use `map=died:COLUMN`.")


def _onset_site(draft: Draft) -> None:
    """From PRO-ACT's text, such as "Onset: Limb and Bulbar", or else from the flags."""
    text, flags = draft.sources.get("onset_site"), None
    if text:
        cells = translated(
            text.cells, lambda site: "_".join(site[6:].lower().split()) if site.startswith("Onset:") else site
        )
        text = draft.sources["onset_site"] = replace(text, cells=without_missing(cells))
    for header, site in _ONSET_FLAGS.items():
        if not draft.is_mapped("onset_site") and (place := draft.place(header)) is not None:
            flag = draft.take(place, "onset_site")
            cells = only_where(
                replace(flag, cells=pa.repeat(site, len(flag.cells))), _among(flag.cells, _YES)
            ).cells
            if flags is not None:
                cells = pc.coalesce(pc.binary_join_element_wise(flags, cells, "_and_"), flags, cells)
            flags = cells
            draft.sources["onset_site"] = replace(
                text or flag, cells=pc.coalesce(text.cells, flags) if text else flags
            )


def _birth_year(draft: Draft) -> None:
    """Only the year is kept of a date of birth. An age is usable only if it is known to be that at day 0."""
    sources = draft.sources
    if "birth_year" in sources:
        for target in ("birth_date", "age"):
            draft.drop(target, "`birth_year` is read instead")
        return
    birth, years = sources.get("birth_date"), pd.Series(np.nan, index=range(len(draft.person)))
    counted = birth is not None and bool((parse_numbers(head(birth.cells)).values < 0).any())
    if birth and counted:
        days = parse_numbers(birth.cells).values
        usable = (days < 0) & (days > -150 * 366)
        before = np.where(usable, days, 0).astype("timedelta64[D]")
        years = pd.Series(day_zero(draft, usable, birth.column) + before).dt.year.where(usable)
    elif birth:
        for order in (draft.options.date_order or "dmy", draft.options.date_order or "mdy"):
            years = years.fillna(pd.Series(parse_times(birth.cells, order).clock).dt.year)
        years = years.where(years <= draft.study.now.year, years - 100)  # Written with two digits.
    if birth:
        draft.refuse(draft.given("birth_date") & years.isna().to_numpy(), birth.column, "not a date of birth")
    if "age" in sources and (
        counted or draft.is_mapped("age") or draft.place("demographicsdelta") is not None
    ):
        ages = parse_numbers(sources["age"].cells, draft.options.decimal)
        usable = (ages.values >= 0) & (ages.values < 150)
        draft.refuse(draft.given("age") & ~usable, sources["age"].column, "not an age in years")
        start = pd.Series(day_zero(draft, usable & years.isna().to_numpy(), sources["age"].column))
        years = years.fillna(
            np.floor(start.dt.year + (start.dt.day_of_year - 1) / 365.25 - ages.values).where(usable)
        )
    else:
        draft.drop("age", "use `map=age:COLUMN` if this is the age at `start_date`")
    if stated := birth or sources.get("age"):
        sources["birth_year"] = Source(stated.column, pa.array(years, pa.float64()).cast(pa.string()))


def _vital_status(draft: Draft) -> None:
    """One column of days or dates ends in death for some, and in the last contact for the others."""
    died, alive = _yes_or_no(draft, "died")
    sources, column = draft.sources, draft.sources["died"].column
    ending = sources.get("follow_up")
    if "death_date" not in sources:
        if ending:
            sources["death_date"] = only_where(ending, died)
    elif not ending and "last_seen_date" not in sources:
        ending = sources["death_date"]
        sources["death_date"] = only_where(ending, ~alive)
    else:
        draft.refuse(alive & draft.given("death_date"), column, "the row has a date of death, yet says alive")
    if ending and "last_seen_date" not in sources:
        sources["last_seen_date"] = only_where(ending, alive)
    undated = died & ~draft.given("death_date") & filled(sources["participant"].cells)
    draft.findings.warnings.add(
        draft.table.rows[undated],
        column,
        "a death without a date is not stored, so the person counts as censored",
    )
