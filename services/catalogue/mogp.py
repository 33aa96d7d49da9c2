"""The mixture of Gaussian processes that ClusTric is compared with."""

from neurocourse.mogp.schema import MogpParams, MogpResult
from services.kinds import Analysis, Entry

ENTRIES: list[Entry] = [
    Analysis(
        name="als-mogp",
        title="ALS trajectory clusters (MoGP), beside ClusTric",
        params=MogpParams,
        result=MogpResult,
        adapter="workers.adapters.mogp:mogp",
        figures="neurocourse.mogp.figures",
        model_from=("als-stratification",),
        methods=(
            "The ALSFRS-R total against time since symptom onset, anchored at 48 points at onset, was clustered "
            "with a Dirichlet-process mixture of Gaussian processes that have a declining linear mean and a "
            "squared-exponential kernel (Ramamoorthy et al., Nature Computational Science 2:605, 2022). The most "
            "probable partition was sought by blocked Gibbs sweeps with merge and split moves, and the better of "
            "two searches was kept. Following Amaral et al. (Nature Communications, 2024), the clusters were "
            "compared with ClusTric's groups by the silhouette, Calinski-Harabasz and Davies-Bouldin indices, and "
            "the largest by Kaplan-Meier curves and log-rank tests. Where survival counts from time point 3, "
            "patients were placed in clusters by their visits until then."
        ),
    )
]
