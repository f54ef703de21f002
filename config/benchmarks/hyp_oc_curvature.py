"""Figure 5 (left) of Narayan and Patel, FG 2024: the curvature of the ball.

The paper's text gives only the default, so the other values are this grid's own.
"""

from bob_fas_cmfl import Grid, Method
from bob_fas_cmfl.config.benchmarks.common import COLOUR_DATASETS, HYP_OC_NOTE

grid = Grid(
    "Hyp-OC, Figure 5: the curvature of the ball",
    methods={
        f"c={c}": "hyp-oc" if c == 0.1 else Method("hyp-oc", classifier__curvature=c)
        for c in (0.01, 0.05, 0.1, 0.3, 0.5, 1)
    },
    targets=COLOUR_DATASETS,
    seeds=range(5),
    criterion="eer",
    figures=["hter", "eer"],
    published={"c=0.1": {"eer": "34.074 27.292 25.019 14.711 40.600 28.339"}},
    note=HYP_OC_NOTE,
)
