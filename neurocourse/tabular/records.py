"""A file to a frame of valid records, with the reason for every row that is not among them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from neurocourse.errors import InputError
from neurocourse.records.base import Record
from neurocourse.tabular import redcap
from neurocourse.tabular.archive import is_zip, member_names, unpack
from neurocourse.tabular.codes import check_codes, leave_out_furniture, number_people
from neurocourse.tabular.dating import settle_dating
from neurocourse.tabular.draft import TEXT, Draft, Layout, Source, Study
from neurocourse.tabular.fields import FieldSpec
from neurocourse.tabular.findings import Findings, plural
from neurocourse.tabular.headers import assign_columns, recode, recogniser
from neurocourse.tabular.layouts import layout_of
from neurocourse.tabular.moments import NOMINAL_DAY_ZERO, holds_clocks, read_dates, read_instants
from neurocourse.tabular.rules import Columns, check_order, one_row_a_person, picked, without_repeats
from neurocourse.tabular.schema import ColumnUse, ReadOptions
from neurocourse.tabular.table import Table, read_table
from neurocourse.tabular.values import read_numbers, read_text
from neurocourse.tabular.wide import choose_measures

MAX_RECORDS = 5_000_000
_UTC = pd.DatetimeTZDtype("us", "UTC")


@dataclass(frozen=True)
class Reading:
    records: pd.DataFrame
    """`row`, `participant` and the schema's fields, by person and key. An instant X has `X_offset` too."""
    findings: Findings
    codes: pd.Series
    """The participant of each row of the file, by its number."""
    columns: list[ColumnUse]
    repeats: int
    """Records that the file holds more than once."""
    given_day_zero: list[str]
    """Who needs the nominal `start_date`, from which their days were counted."""

    def errors(self) -> pd.DataFrame:
        """`row, column, message, participant`."""
        return self.findings.errors.table(self.codes)


class ColumnsError(InputError):
    """The table was found, but cannot be read as it is mapped."""

    def __init__(self, message: str, columns: list[ColumnUse]) -> None:
        super().__init__(message)
        self.columns = columns


def read_records(
    data: bytes, schema: type[Record], options: ReadOptions | None = None, study: Study | None = None
) -> Reading:
    layout, options = layout_of(schema), options or ReadOptions()
    table, dictionary = _open(data, layout, options)
    draft = Draft(redcap.with_raw_headers(table, dictionary), layout, options, study or Study())
    try:
        _settle_sources(draft, dictionary)
        columns = _without_refused(draft, _read_fields(draft))
    except InputError as error:
        raise ColumnsError(str(error), _column_uses(draft)) from None
    check_order(draft, columns)
    columns, repeats = (without_repeats if draft.when else one_row_a_person)(
        draft, _without_refused(draft, columns)
    )
    columns = _without_refused(draft, columns)
    frame = pd.DataFrame(
        columns | {"participant": draft.codes.array.take(columns["participant"])}, copy=False
    )
    if "start_date" in draft.specs:
        frame.loc[frame["participant"].isin(draft.given_day_zero), "start_date"] = NOMINAL_DAY_ZERO
    given_day_zero = sorted(
        draft.given_day_zero and draft.given_day_zero & set(frame["participant"].unique())
    )
    if given_day_zero:
        draft.findings.remarks.append(
            f"The file counts days, and {plural(len(given_day_zero), 'participant')} had no dates. Their "
            f"`start_date` is the nominal {NOMINAL_DAY_ZERO.astype('datetime64[D]')}, so intervals are true "
            "but calendar dates are not."
        )
    return Reading(frame, draft.findings, _codes_by_row(draft), _column_uses(draft), repeats, given_day_zero)


def _open(data: bytes, layout: Layout, options: ReadOptions) -> tuple[Table, redcap.Dictionary]:
    """The table, and the REDCap dictionary that was zipped with it, if one was."""
    known = recogniser(layout, options)
    if not is_zip(data) or {"xl/workbook.xml", "[Content_Types].xml", "mimetype"} & set(member_names(data)):
        files = [data]
    else:
        files = [
            content for name, content in unpack(data).items() if not name.rpartition("/")[2].startswith(".")
        ]
    advice = "Send one table, or a ZIP file with one table and its REDCap data dictionary."
    if len(files) > 2 or (len(files) == 2 and any(map(is_zip, files))):
        raise InputError(f"The archive holds {plural(len(files), 'file')}. {advice}")
    tables, dictionary = [], {}
    for content in files:
        table = read_table(
            content, lambda name: known(name) or redcap.is_dictionary_header(name), sheet=options.sheet
        )
        if (found := redcap.read_dictionary(table)) is None:
            tables.append(table)
        else:
            dictionary = found
    if len(tables) != 1:
        raise InputError(f"The file holds {'two tables' if tables else 'no table of data'}. {advice}")
    return tables[0], dictionary


def _settle_sources(draft: Draft, dictionary: redcap.Dictionary) -> None:
    sources, table, layout = draft.sources, draft.table, draft.layout
    if draft.options.scale and not layout.ratings:
        raise InputError("The option `scale` is for ratings, and this kind has none.")
    draft.labels = {name: variable.label for name, variable in dictionary.items()}
    assign_columns(draft)
    from_redcap = bool(dictionary) or redcap.is_export(table)
    if (
        from_redcap
        and "participant" not in sources
        and 0 not in draft.uses
        and not draft.is_mapped("participant")
    ):
        sources["participant"] = draft.take(0, "participant")
    settle_dating(draft)
    _require(draft, "participant", *layout.schema.key[:1])
    if "value" in draft.specs:
        choose_measures(draft, dictionary)
    elif draft.options.measure:
        raise InputError("The option `measure` is for measurements.")

    def translate(source: Source, target: str, is_number: bool) -> Source:
        return redcap.decoded(
            recode(draft, source, target, is_number=is_number), dictionary, is_number=is_number
        )

    for target, source in sources.items():
        sources[target] = translate(
            source, target, target == "q5" or (target in draft.specs and draft.specs[target].is_number)
        )
    if draft.measures:
        draft.measures = [
            (name, unit, translate(source, name, True)) for name, unit, source in draft.measures
        ]
    if not len(table.rows) and not table.ragged:
        raise InputError("The file has a header, but no rows.")

    number_people(draft)
    leave_out_furniture(draft)
    if from_redcap:
        redcap.leave_out_other_forms(draft)
    layout.prepare(draft)
    if draft.measures is None:
        _require(draft, *(name for name, spec in draft.specs.items() if spec.required))
    if (needed := layout.schema.at_least_one) and not set(needed) & set(sources):
        raise InputError(f"No column holds any of {', '.join(needed)}. Name one with `map=FIELD:COLUMN`.")


def _require(draft: Draft, *names: str) -> None:
    for name in names:
        if name not in draft.sources:
            days = f", or `map={name}_days:COLUMN` for days from `start_date`" * (name == draft.when)
            raise InputError(f"No column was recognised as `{name}`. Name it with `map={name}:COLUMN`{days}.")


def _read_fields(draft: Draft) -> Columns:
    table, schema = draft.table, draft.layout.schema
    messages = [
        f"has {plural(len(cells), 'cell')}, but the header has {len(table.names)}"
        for cells in table.ragged.values()
    ]
    draft.findings.errors.add(list(table.ragged), None, messages)
    check_codes(draft)
    columns: Columns = {"participant": draft.person, "row": table.rows}
    own_clock = None
    for name, spec in draft.specs.items():
        source = draft.sources.get(name)
        if source is None:
            columns |= _blank(spec, len(table.rows))
        elif spec.type == "date-time":
            dates = draft.sources.get(f"{draft.when}_date")
            borrows = (
                name != draft.when and f"{name}_date" not in draft.sources and dates and holds_clocks(source)
            )
            if borrows and dates:
                draft.sources[f"{name}_date"] = dates
            instants, offsets, clock = read_instants(draft, spec, before=own_clock if borrows else None)
            own_clock = clock if name == draft.when else own_clock
            columns |= {name: pd.array(instants, _UTC, copy=False), f"{name}_offset": offsets}
        elif spec.type == "date":
            columns[name] = read_dates(draft, spec)
        else:
            columns[name] = (read_numbers if spec.is_number else read_text)(draft, source, spec)
        if spec.default is not None:
            columns[name] = pd.Series(columns[name]).fillna(spec.default).values.copy()
    if schema.at_least_one:
        empty = np.all([pd.isna(columns[name]) for name in schema.at_least_one], axis=0)
        if empty.any():
            present = " or ".join(name for name in schema.at_least_one if name in draft.sources)
            message = f"has no {present}, and a record needs at least one value"
            draft.refuse(empty & ~draft.given(*schema.at_least_one), None, message)
    if draft.measures is not None:
        return _stacked(draft, columns)
    return picked(columns, ~draft.left_out) if draft.left_out.any() else columns


def _blank(spec: FieldSpec, size: int) -> Columns:
    if spec.is_number:
        return {spec.name: np.full(size, np.nan)}
    if not spec.is_time:
        return {spec.name: pd.array(pa.nulls(size, pa.string()), dtype=TEXT)}
    never = np.full(size, "NaT", dtype="datetime64[us]")
    if spec.type == "date":
        return {spec.name: never}
    return {spec.name: pd.array(never, _UTC, copy=False), f"{spec.name}_offset": np.full(size, np.nan)}


def _stacked(draft: Draft, columns: Columns) -> Columns:
    """A record for each filled cell of a wide table."""
    measures, optional = draft.measures or [], replace(draft.specs["value"], required=False)
    values = np.column_stack([read_numbers(draft, source, optional) for _, _, source in measures])
    known = ~np.isnan(values) & ~draft.left_out[:, None]
    if known.sum() > MAX_RECORDS:
        raise InputError(
            f"The file holds more than {MAX_RECORDS:,} measurements. Split it into several files."
        )
    row, measure = np.nonzero(known)
    names, units = (pd.array([each[part] for each in measures], dtype="str") for part in (0, 1))
    return picked(columns, row) | {
        "name": names.take(measure),
        "value": values[known],
        "unit": units.take(measure),
    }


def _without_refused(draft: Draft, columns: Columns) -> Columns:
    refused = draft.findings.errors.rows()
    return picked(columns, ~np.isin(columns["row"], refused)) if len(refused) else columns


def _codes_by_row(draft: Draft) -> pd.Series:
    codes = pd.Series(draft.codes.array.take(draft.person), index=draft.table.rows)
    # A ragged row's cells may have shifted, so only a code that is known from elsewhere counts.
    known = {*draft.codes.dropna(), *draft.study.codes} if draft.table.ragged else set()
    ragged = {row: next(filter(known.__contains__, cells), None) for row, cells in draft.table.ragged.items()}
    return pd.concat([codes, pd.Series(ragged, dtype="str")]) if ragged else codes


def _column_uses(draft: Draft) -> list[ColumnUse]:
    """Headers are quoted only if they are headers: a file without any has a row of data in their place."""
    names = draft.table.names
    is_header = bool(draft.uses) or not any(character.isdigit() for name in names for character in name)
    return [
        ColumnUse(
            column=name[:200] if name and is_header and name not in draft.study.codes else f"#{place + 1}",
            field=draft.uses.get(place, (None, None))[0],
            note=draft.uses.get(place, (None, None))[1],
        )
        for place, name in enumerate(names)
    ]
