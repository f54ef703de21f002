# bob pad benchmark tune.py -o tuned
from bob_fas_cmfl import Grid, Method

grid = Grid(
    "The weight decay",
    methods={
        rf"$\lambda={decay}$": Method("dino-cmfl", classifier__weight_decay=decay)
        for decay in (0.1, 10)
    },
    targets=["faces.csv"],
    figures=["hter"],
    summary=None,
    tune=True,
    maths=True,
)
