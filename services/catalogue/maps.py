"""Maps of a cohort."""

from neurocourse.maps.schema import MapParams, MapResult
from services.kinds import Analysis, Entry

ENTRIES: list[Entry] = [
    Analysis(
        name="cohort-map",
        title="Cohort map",
        params=MapParams,
        result=MapResult,
        adapter="workers.adapters.maps:cohort_map",
        figures="neurocourse.maps.figures",
        model_from=("cohort-map",),
        methods=(
            "People were drawn on a tree of generative topographic mappings, following the approach outlined by "
            "Tiňo and Nabney (2002). Continuous columns were standardised and given Gaussian noise; binary and "
            "categorical ones followed a latent trait model. Missing values were integrated out. The tree was "
            "trained from the top by penalised expectation-maximisation, with each parent frozen. Unless the "
            "parameters say otherwise, the number of children was chosen by minimum message length. Each person "
            "was drawn at their posterior mean on their most probable leaf."
        ),
    )
]
