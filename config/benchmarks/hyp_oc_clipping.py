"""Figure 5 (right) of Narayan and Patel, FG 2024: the radius of feature clipping.

The paper's text gives only the default, so the other values are this grid's own.
"""

from bob_fas_cmfl import Grid, Method
from bob_fas_cmfl.config.benchmarks.common import COLOUR_DATASETS, HYP_OC_NOTE

grid = Grid(
    "Hyp-OC, Figure 5: the radius of feature clipping",
    methods={
        f"r={r}": "hyp-oc" if r == 2 else Method("hyp-oc", classifier__clip_radius=r)
        for r in (0.5, 1, 2, 3, 4, 5)
    },
    targets=COLOUR_DATASETS,
    seeds=range(5),
    criterion="eer",
    figures=["hter", "eer"],
    published={"r=2": {"eer": "34.074 27.292 25.019 14.711 40.600 28.339"}},
    note=HYP_OC_NOTE,
)
