"""Which column feeds which field: as the caller maps it, or else by its header."""

import re
from dataclasses import replace

import pyarrow as pa

from neurocourse.errors import InputError
from neurocourse.tabular.draft import Draft, Layout, Source, translated
from neurocourse.tabular.fields import field_specs
from neurocourse.tabular.ranges import without_range
from neurocourse.tabular.schema import ReadOptions
from neurocourse.tabular.table import Recognise, simplified

PARTICIPANT_HEADERS = (
    "participantid participantcode subjectid subjectuid usubjid subjid subject patientid patient patid "
    "recordid personid person userid user pseudonym ptid pid eid ref code studyid id "
    "participantno participantnumber subjectcode subjectno subjectnumber patientcode patientno patientnumber"
)
_WHEN = (
    "time datetime timestamp timeutc timestamputc datetimeutc localtime timelocal timeofday clocktime "
    "recordedat submittedat completedat responsetime"
)
_DATE = "date visitdate assessmentdate dateofvisit dateofassessment examdate testdate day"
_DAYS = "days studyday visitday daysfrombaseline dayssincebaseline timedays delta"
_BRACKETED = re.compile(r"\s*[(\[（]([^()\[\]（）]*)[)\]）]\s*$")
_PADDING = re.compile(r"(score|rating|level|scale|vas|nrs|subscore|mm){1,3}$|^(vas|nrs)")


def split_brackets(header: str) -> tuple[str, str | None]:
    """`FVC (%)` gives FVC and %."""
    found = _BRACKETED.search(header[:300])
    if found is None or not found.start():
        return header, None
    return header[: found.start()], found[1].strip() or None


def _spellings(header: str, layout: Layout) -> tuple[str, ...]:
    """The header as it stands, then without a unit or a rating's range, then without words such as "score"."""
    whole, shorter = simplified(header), header
    if header.endswith((")", "]", "）")):
        shorter = split_brackets(header)[0]
    if layout.ratings and not whole.isalpha():
        shorter = split_brackets(without_range(shorter))[0]
    bare = whole if shorter == header else simplified(shorter)
    return whole, bare, _PADDING.sub("", bare)


def targets(layout: Layout) -> dict[str, list[str]]:
    """Everything that a column can be read as, with the headers that mean it, likeliest first."""
    specs, when = field_specs(layout.schema), next(iter(layout.schema.key), None)
    names = {"participant": PARTICIPANT_HEADERS, **dict.fromkeys(specs, ""), **layout.synonyms}
    for name, spec in specs.items():
        if spec.type == "date-time":
            names[f"{name}_date"] = f"{names.get(f'{name}_date', '')} {_DATE * (name == when)}"
            names["timezone"] = "tz"
    if when:
        names[when] += f" {_WHEN}" if specs[when].type == "date-time" else f" {_DATE} {_WHEN}"
        names[f"{when}_date" if specs[when].type == "date-time" else when] += f" {_DAYS}"
    return {target: [simplified(target), *others.split()] for target, others in names.items()}


def recogniser(layout: Layout, options: ReadOptions) -> Recognise:
    known = {name for names in targets(layout).values() for name in names}
    known |= {simplified(pair.split(":", 1)[-1]) for pair in options.map + options.measure}
    known.discard("")
    return lambda header: len(header) < 300 and not known.isdisjoint(_spellings(header, layout))


def find_column(draft: Draft, name: str, option: str) -> int:
    """By its header, or as `#3` by its place."""
    headers = draft.table.names
    exact = [i for i, header in enumerate(headers) if header == name.strip()]
    loose = [i for i, header in enumerate(headers) if header and simplified(header) == simplified(name)]
    numbered = [i for i in range(len(headers)) if name == f"#{i + 1}"]
    if not (places := exact or numbered or loose):
        raise InputError(f"The option `{option}` names a column that the file does not have.")
    return _only(draft, places, option)


def _only(draft: Draft, places: list[int], option: str) -> int:
    columns = draft.table.columns
    if any(not columns[place].equals(columns[places[0]]) for place in places[1:]):
        raise InputError(
            f"Columns {places[0] + 1} and {places[-1] + 1} have the same header. "
            f"Choose one by its place: `{option}:#{places[0] + 1}`."
        )
    return places[0]


def assign_columns(draft: Draft) -> None:
    known = targets(draft.layout)
    settled = _follow_options(draft, known)
    spellings = [
        _spellings(header, draft.layout) + _spellings(draft.labels.get(header, ""), draft.layout)
        for header in draft.table.names
    ]
    for target, names in known.items():
        if target in settled:
            continue
        # Every form labels its date "Date", so a label cannot tell which one is meant.
        tried = 3 if target in (draft.when, f"{draft.when}_date") else 6
        ranked = [
            ((loosened > 2, names.index(spelling), loosened), place)
            for place in draft.free_places()
            for loosened, spelling in enumerate(spellings[place][:tried])
            if spelling in names
        ]
        if ranked:
            best = [place for rank, place in ranked if rank == min(ranked)[0]]
            draft.sources[target] = draft.take(_only(draft, best, f"map={target}"), target)
    _mention_lost_ratings(draft, settled)


def _mention_lost_ratings(draft: Draft, settled: set[str]) -> None:
    """`Fatigue now` may be the rating, or something else about fatigue. Only the caller knows."""
    for rating in (
        name for name in draft.layout.ratings if name not in settled and name not in draft.sources
    ):
        place = next((i for i in draft.free_places() if rating in simplified(draft.table.names[i])), None)
        if place is not None:
            draft.findings.remarks.append(
                f"Column {place + 1} mentions {rating}, but was not read. If it is the rating, "
                f"import the file again with `map={rating}:#{place + 1}` and a `reason`."
            )


def _follow_options(draft: Draft, known: dict[str, list[str]]) -> set[str]:
    """Apply `map` and `set`, and give the targets that they settle."""
    settled = set()
    for option, pairs in (("map", draft.options.map), ("set", draft.options.set)):
        for pair in pairs:
            name, _, value = pair.partition(":")
            target, counts_days = _target(draft, name, known, option)
            if target in settled:
                raise InputError(f"The options `map` and `set` give `{target}` more than once.")
            settled.add(target)
            if option == "set" and value:
                draft.sources[target] = Source(name, pa.repeat(value, len(draft.table.rows)), counts_days)
            elif value:
                place = find_column(draft, value, f"map={name}")
                source = draft.take(place, f"{target}_days" if counts_days else target)
                draft.sources[target] = replace(source, counts_days=counts_days)
    return settled


def _target(draft: Draft, name: str, known: dict[str, list[str]], option: str) -> tuple[str, bool]:
    """The target that a caller's name for it means, and whether it is given in days."""
    if name not in known and draft.when:
        dated = f"{draft.when}_date" if f"{draft.when}_date" in known else draft.when
        name = {"date": dated, "time": draft.when, "day": f"{dated}_days"}.get(name, name)
    if name in known:
        return name, False
    base = name.removesuffix("_days")
    if (
        base in known
        and (spec := draft.specs.get(base) or draft.specs.get(base.removesuffix("_date")))
        and spec.is_time
    ):
        return base, True
    raise InputError(f"The option `{option}` has no field `{name}`. The fields are {', '.join(known)}.")


def recode(draft: Draft, source: Source, target: str, *, is_number: bool) -> Source:
    """The source with the caller's replacements, from the option `recode`."""
    if not draft.options.recode:
        return source
    known = {**targets(draft.layout), "*": [], **{name: [] for name, _, _ in draft.measures or []}}
    changes = {}
    for entry in draft.options.recode:
        name, _, change = entry.partition(":")
        meant = _target(draft, name, known, "recode")[0]
        if meant == target or (meant == "*" and is_number):
            old, _, new = change.rpartition("=")
            changes[old.strip().casefold()] = new.strip() or None
    if not changes:
        return source
    cells = translated(source.cells, lambda text: changes.get(text.casefold(), text))
    return replace(source, cells=cells, decoded=True)
