"""Models that a researcher writes as equations."""

from neurocourse.dynamics.schema import DynamicModelParams, DynamicModelResult
from services.kinds import Analysis, Entry

ENTRIES: list[Entry] = [
    Analysis(
        name="dynamic-model",
        title="Dynamic model",
        params=DynamicModelParams,
        result=DynamicModelResult,
        adapter="workers.adapters.dynamics:dynamic_model",
        figures="neurocourse.dynamics.figures",
        extra="models",
        methods=(
            "The equations were solved by orthogonal collocation on finite elements, after “Optimization of "
            "chemical plant simulation using double collocation”: Lagrange polynomials at Radau points in time "
            "and, for fields, at Legendre points in space, with derivatives from CasADi. Unless the mesh was "
            "given, elements were cut until the residual between nodes met the tolerance. The error was "
            "estimated from a simulation on a mesh twice as fine. Optima are local, and were found by IPOPT on "
            "all collocation equations at once, or by sequential quadratic programming over the controls alone. "
            "Fits were by bounded least squares for each person, from several starting points, assuming "
            "independent normal noise; their 95% intervals come from the curvature at the estimate."
        ),
    ),
]
