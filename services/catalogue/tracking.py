"""One-step forecasts of any series: as an analysis, and live with alerts."""

from db import trackers as trackers  # Registers the table.
from neurocourse.tracking.schema import (
    LIVE_KINDS,
    Alert,
    LiveTracking,
    RefreshResult,
    TrackingParams,
    TrackingResult,
)
from services.kinds import Analysis, Entry, RecordKind, Standing, StudySetting

ALERTS = RecordKind("alerts", Alert, computed=True, in_summary=5)

ENTRIES: list[Entry] = [
    ALERTS,
    StudySetting("tracking", LiveTracking),
    Analysis(
        name="tracking",
        title="Tracking",
        params=TrackingParams,
        result=TrackingResult,
        adapter="workers.adapters.tracking:tracking",
        figures="neurocourse.tracking.figures",
        methods=(
            "Each value was forecast from earlier ones only, by models of the series' scaled changes: a fixed "
            "autoregression (ar), a linear model whose weights follow a random walk and are adapted by a Kalman "
            "filter (kalman), or a resource-allocating radial basis function network trained by the extended "
            "Kalman filter (ran), after Nabney, McLachlan and Lowe, “Practical methods of tracking of "
            "nonstationary time series applied to real-world data”. The model auto used, at each step, whichever "
            "of these or persistence had the least recent squared error. Scale, noise and system noise were set on "
            "a warm-up stretch, which was not scored. Intervals were rescaled by each model's past errors."
        ),
    ),
    Standing(
        name="tracking-refresh",
        title="Live tracking",
        key="tracking",
        depends_on=LIVE_KINDS,
        switched_by=LiveTracking,
        result=RefreshResult,
        adapter="workers.adapters.tracking:refresh",
    ),
]
