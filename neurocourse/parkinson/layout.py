"""What files of UPDRS ratings look like."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from neurocourse.errors import InputError
from neurocourse.records.updrs import ITEMS, SCORES, UNKNOWN_STATE, Updrs, maxima, rule_for
from neurocourse.tabular.draft import Draft, Layout, Source, translated
from neurocourse.tabular.numbers import parse_numbers, without_missing

# The MDS-UPDRS's items as the Parkinson's Progression Markers Initiative heads them, in the form's order.
_PPMI_ITEMS = {
    "np1": "cog hall dprs anxs apat dds slpn slpd pain urin cnst lthd fatg",
    "np2": "spch salv swal eat dres hygn hwrt hobb turn trmr rise walk frez",
    "np3": "spch facxp rign rigru riglu rigrl rigll ftapr ftapl hmovr hmovl prspr prspl ttapr ttapl lgagr "
    "lgagl risng gait frzgt pstbl postr brady ptrmr ptrml ktrmr ktrml rtaru rtalu rtarl rtall rtalj rtcon",
}
_ITEM_HEADERS = [part + item for part, items in _PPMI_ITEMS.items() for item in items.split()]


def _part_headers(*numbers: str) -> str:
    prefixes = ("part", "updrs", "updrspart", "mdsupdrs", "mdsupdrspart")
    return " ".join(prefix + number for number in numbers for prefix in prefixes)


def _prepare(draft: Draft) -> None:
    sources = draft.sources
    if "scale" not in sources:
        raise InputError(
            "No column was recognised as `scale`. Say which the file holds with `set=scale:updrs` or "
            "`set=scale:mds-updrs`, or name the column with `map=scale:COLUMN`."
        )
    state = sources.get("state") or Source("state", pa.nulls(len(draft.table.rows), pa.string()))
    sources["state"] = replace(state, cells=without_missing(state.cells).fill_null(UNKNOWN_STATE))

    # The fields' own bounds are those of the revision; the original scale is shorter.
    def known_scale(text: str) -> str | None:
        try:
            return str(draft.specs["scale"].adapter.validate_python(text))
        except ValidationError:
            return None

    original = np.asarray(translated(sources["scale"].cells, known_scale)) == "updrs"
    for name in SCORES:
        highest = maxima("updrs").get(name, -1)
        if name in sources and highest < maxima("mds-updrs")[name]:
            values = parse_numbers(sources[name].cells, draft.options.decimal).values
            draft.refuse(original & (values > highest), sources[name].column, rule_for("updrs", name))


UPDRS_LAYOUT = Layout(
    Updrs,
    {
        "scale": "version scaleversion instrument",
        "state": "pdstate medicationstate medstate onoff",
        "part1": _part_headers("1", "i"),
        "part2": _part_headers("2", "ii") + " np2ptot",
        "part3": _part_headers("3", "iii") + " np3tot motorupdrs updrsmotor motor",
        "total": "totalupdrs updrstotal mdsupdrstotal",
        **dict(zip(ITEMS, _ITEM_HEADERS, strict=True)),
    },
    prepare=_prepare,
)
