"""Figure 5 (right) of Narayan and Patel, FG 2024: the radius of feature clipping.

The paper's text gives only the default, so the other values are this grid's own.
"""

from bob_fas_cmfl import Grid, Method

grid = Grid(
    "Hyp-OC, Figure 5: the radius of feature clipping",
    methods={
        f"r={r}": "hyp-oc" if r == 2 else Method("hyp-oc", classifier__clip_radius=r)
        for r in (0.5, 1, 2, 3, 4, 5)
    },
    targets={
        "ROSE-Youtu": "rose-youtu",
        "MSU-MFSD": "msu-mfsd",
        "CASIA-MFSD": "casia-mfsd",
        "Replay-Attack": "idiap-replay-attack",
        "OULU-NPU": "oulu",
    },
    seeds=range(5),
    criterion="eer",
    figures=["hter", "eer"],
    published={"r=2": {"eer": "34.074 27.292 25.019 14.711 40.600 28.339"}},
    note="The paper's HTER is an EER on eval, at an epoch chosen with attacks.",
)
