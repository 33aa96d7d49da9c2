"""One person's records and forecasts on one time axis, a panel for each sort. Times are on their own clock."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from api.console.charts import as_json
from neurocourse.groups.figures import band
from neurocourse.plotting import INK, PALETTE, plain, styled, translucent
from neurocourse.records.symptoms import SYMPTOMS
from services.frames import to_frame
from services.paging import Page

Frames = Mapping[str, pd.DataFrame]
Results = Mapping[str, Mapping[str, Any]]
_PANEL_PIXELS = 190
_GAP_PIXELS = 62
_MOST_RATINGS = 600
_MOST_MEASURES = 6
_HOUR, _DAY, _MONTH = pd.Timedelta(hours=1), pd.Timedelta(days=1), pd.Timedelta(days=30.4375)
_ALERT = PALETTE[5]


@dataclass
class Panel:
    label: str
    traces: list[Any]
    axis: dict[str, Any] = field(default_factory=dict)
    series: tuple[str, ...] = ()
    """What tracking calls the values in it, so that their alerts are shaded here."""


def _on_own_clock(page: Page) -> pd.DataFrame:
    frame = to_frame(page.rows)[::-1].reset_index(drop=True)
    for name in [name for name in frame if f"{name}_offset" in frame]:
        offsets = pd.to_timedelta(frame[f"{name}_offset"].astype(float), unit="min")
        frame[name] = frame[name].dt.tz_localize(None) + offsets
    return frame


def _course(x: pd.Series, y: pd.Series, name: str, colour: str, **options: Any) -> go.Scatter:
    mode = "lines+markers" if len(x) <= 120 else "lines"
    return go.Scatter(x=x, y=y, name=name, mode=mode, line_color=colour, marker_size=6, **options)


def _ratings(frames: Frames, results: Results) -> Iterator[Panel]:
    if "checkins" not in frames:
        return
    checkins, traces = frames["checkins"], []
    for symptom, colour in zip(SYMPTOMS, PALETTE, strict=False):
        given = checkins.dropna(subset=symptom)
        if given.empty:
            continue
        name, newest = symptom.capitalize(), given.tail(_MOST_RATINGS)
        daily = given.groupby(given["time"].dt.normalize()).agg({"time": "mean", symptom: "mean"})
        # The line breaks where more than two days went without a rating.
        breaks = daily["time"][daily["time"].diff() > 3 * _DAY] - _DAY
        daily = pd.concat([daily, breaks.to_frame()]).reset_index(drop=True).sort_values("time")
        dots = {"color": translucent(colour, 0.4), "size": 5}
        shared = {"name": name, "legendgroup": name}
        traces += [
            go.Scatter(
                x=newest["time"], y=newest[symptom], mode="markers", marker=dots, showlegend=False, **shared
            ),
            go.Scatter(x=daily["time"], y=daily[symptom].round(1), mode="lines", line_color=colour, **shared),
        ]
        coming = results.get("tracking", {}).get(symptom, {})
        if coming.get("expected") is not None:
            forecast = _next_rating(given["time"], coming, colour)
            traces.append(
                forecast.update(
                    showlegend=all(each.name != forecast.name for each in traces), legendrank=2000
                )
            )
    yield Panel("Rating (0–10)<br>and daily mean", traces, {"range": [-0.5, 10.5], "dtick": 2}, SYMPTOMS)


def _next_rating(times: pd.Series, coming: Mapping[str, Any], colour: str) -> go.Scatter:
    expected = coming["expected"]
    interval = {"array": [coming["high"] - expected], "arrayminus": [expected - coming["low"]], "width": 3}
    return go.Scatter(
        x=[times.iloc[-1] + times.diff().median()],
        y=[expected],
        error_y=interval,
        mode="markers",
        marker={"color": colour, "symbol": "diamond-open", "size": 9},
        name="Next rating, 95% interval",
    )


def _sleep(frames: Frames, _results: Results) -> Iterator[Panel]:
    traces = []
    for kind, start, name, colour, days_wide in (
        ("nights", "onset", "Night from actigraphy", PALETTE[4], 0.75),
        ("sleep-diary", "bedtime", "Sleep diary", "#616E7C", 0.25),
    ):
        if kind not in frames:
            continue
        nights = frames[kind]
        day = nights["wake"].dt.normalize()
        wake, began = (nights["wake"] - day) / _HOUR, (nights[start] - day) / _HOUR
        began = began.fillna(wake - 0.3)  # A waking alone is a short mark.
        about = nights[start].dt.strftime("%H:%M to ").fillna("Woke at ") + nights["wake"].dt.strftime(
            "%H:%M"
        )
        traces.append(
            go.Bar(
                x=day + 4 * _HOUR,
                base=began.round(2),
                y=(wake - began).round(2),
                width=days_wide * _DAY.total_seconds() * 1000,
                name=name,
                marker={"color": colour, "line": {"color": colour, "width": 0.5}},
                hovertext=about,
                hovertemplate="%{x|%e %b}: %{hovertext}",
            )
        )
    hours = range(-24, 25, 3)
    ticks = {"tickvals": list(hours), "ticktext": [f"{hour % 24:02}:00" for hour in hours]}
    if traces:
        yield Panel("Sleep<br>(time of day)", traces, {**ticks, "autorange": "reversed"})


def _alsfrs(frames: Frames, results: Results) -> Iterator[Panel]:
    if "alsfrs" not in frames:
        return
    visits, forecast = frames["alsfrs"].dropna(subset="total"), results.get("als-prediction", {})
    traces = [_course(visits["date"], visits["total"], "Total at a visit", PALETTE[0])]
    ahead = [months for months in (6, 12) if forecast.get(f"score_{months}m") is not None]
    from_visit = visits[visits["date"].astype(str) == forecast.get("as_of")]
    # A model without the total among its features forecasts something else.
    if ahead and forecast["score"] in from_visit["total"].to_numpy():
        x = pd.Series([from_visit["date"].iloc[0] + months * _MONTH for months in (0, *ahead)]).dt.normalize()
        middle, low, high = (
            pd.Series([forecast["score"], *(forecast[f"score_{months}m{end}"] for months in ahead)]).round(1)
            for end in ("", "_low", "_high")
        )
        name = "Forecast if alive, 90% interval"
        traces += band(x, low, high, PALETTE[1], legendgroup=name)
        traces.append(_course(x, middle, name, PALETTE[1], line_dash="dash", legendgroup=name))
    yield Panel("ALSFRS-R<br>(points)", traces, {"range": [0, 50], "dtick": 12}, ("alsfrs.total",))


def _updrs(frames: Frames, _results: Results) -> Iterator[Panel]:
    if "updrs" not in frames:
        return
    for scale, ratings in frames["updrs"].groupby("scale"):
        sums = [name for name in ("parts12", "part3") if ratings[name].notna().any()] or [
            "part1",
            "part2",
            "total",
        ]
        words = {"parts12": "Parts I + II", "part1": "Part I", "part2": "Part II", "part3": "Part III"}
        colours, traces = cycle(PALETTE), []
        for name in sums:
            for state, rows in ratings.dropna(subset=name).groupby("state"):
                label = words.get(name, "Total") + ("" if state == "unknown" else f", {state}")
                traces.append(_course(rows["date"], rows[name], label, next(colours)))
        yield Panel(f"{scale.upper()}<br>(points)", traces, {"rangemode": "tozero"}, tuple(sums))


def _reflexes(frames: Frames, _results: Results) -> Iterator[Panel]:
    if "blink-features" not in frames:
        return
    features = frames["blink-features"]
    parts = features["name"].str.extract(r"^(?P<component>[^_]+)_latency_(?:.*_)?(?P<eye>left|right)_ipsi$")
    latencies = (
        features.join(parts).dropna(subset="eye").groupby(["component", "eye", "date"])["value"].mean()
    )
    traces = [
        _course(
            rows["date"],
            rows["value"].round(1),
            f"{component.upper()} {eye}",
            {"r1": PALETTE[5], "r2": PALETTE[0]}.get(component, PALETTE[2]),
            marker_symbol="triangle-left" if eye == "left" else "triangle-right-open",
            line_dash="solid" if eye == "left" else "dot",
        ).update(marker_size=10)
        for (component, eye), rows in latencies.reset_index().groupby(["component", "eye"])
    ]
    yield Panel("Reflex latency,<br>shocked side (ms)", traces, {"rangemode": "tozero"})


def _measurements(frames: Frames, _results: Results) -> Iterator[Panel]:
    if "measurements" not in frames:
        return
    measures = sorted(
        frames["measurements"].fillna({"unit": ""}).groupby(["name", "unit"]), key=lambda each: -len(each[1])
    )
    for (name, unit), rows in measures[:_MOST_MEASURES]:
        label = plain(name[:24]) + (f"<br>({plain(unit[:20])})" if unit else "")
        yield Panel(label, [_course(rows["time"], rows["value"], plain(name), INK)], series=(name,))


def _shade_alerts(figure: go.Figure, alerts: pd.DataFrame, panel: Panel, place: Mapping[str, str]) -> None:
    until = max((pd.Timestamp(max(trace.x)) for trace in panel.traces if len(trace.x)), default=None)
    own = alerts[[series.split(" (")[0] in panel.series for series in alerts["series"]]]
    for number, alert in enumerate(own.itertuples()):
        figure.add_shape(
            type="rect",
            x0=alert.since,
            x1=(until or alert.time) if pd.isna(alert.ended) else alert.ended,
            yref=f"{place['yaxis']} domain",
            y0=0,
            y1=1,
            fillcolor=translucent(_ALERT, 0.14),
            line_width=0,
            layer="below",
            name="Alert",
            showlegend=number == 0,
            legend=place["legend"],
        )


def timeline(pages: Mapping[str, Page], results: Results) -> dict[str, Any]:
    frames = {kind: _on_own_clock(page) for kind, page in pages.items() if page.rows.num_rows}
    sorts = (_ratings, _sleep, _alsfrs, _updrs, _reflexes, _measurements)
    panels = [panel for sort in sorts for panel in sort(frames, results)]
    figure, height = go.Figure(), max(1, len(panels)) * (_PANEL_PIXELS + _GAP_PIXELS) - _GAP_PIXELS
    for number, panel in enumerate(panels):
        suffix, top = str(number + 1) if number else "", 1 - number * (_PANEL_PIXELS + _GAP_PIXELS) / height
        place = {"yaxis": f"y{suffix}", "legend": f"legend{suffix}"}
        figure.add_traces([trace.update(place) for trace in panel.traces])
        domain = [max(0, top - _PANEL_PIXELS / height), top]
        figure.update_layout(
            {
                f"yaxis{suffix}": {
                    "title_text": panel.label,
                    "domain": domain,
                    "fixedrange": True,
                    **panel.axis,
                },
                place["legend"]: {
                    "orientation": "h",
                    "x": 0,
                    "y": top,
                    "yanchor": "bottom",
                    "traceorder": "normal",
                },
            }
        )
        if "alerts" in frames:
            _shade_alerts(figure, frames["alerts"], panel, place)
    figure.update_xaxes(
        type="date", anchor="free", position=0, showspikes=True, spikemode="across", spikethickness=1
    )
    _keep_a_week_in_view(figure)
    figure.update_layout(height=height + 140, margin_t=90, barmode="overlay", showlegend=True)
    is_cut = any(page.next for page in pages.values())
    return as_json(
        styled(figure, "Timeline" + " of the newest records" * is_cut, x="Date, on the person's clock")
    )


def _keep_a_week_in_view(figure: go.Figure) -> None:
    """Plotly spreads a single visit over two milliseconds."""
    ends = [pd.Timestamp(end(trace.x)) for trace in figure.data if len(trace.x) for end in (min, max)]
    if ends and max(ends) - min(ends) < 3 * _DAY:
        figure.update_xaxes(range=[min(ends) - 3 * _DAY, max(ends) + 3 * _DAY])
