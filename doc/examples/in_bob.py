# bob pad vanilla-pad faces.csv in_bob.py -o own-steps
from bob.pipelines import wrap
from sklearn.pipeline import Pipeline

from bob_fas_cmfl import Frames, transformer


def step(name, **parameters):
    return wrap(["sample"], transformer(name, **parameters))


pipeline = Pipeline(
    [
        ("annotator", step("face-annotator")),
        ("normalizer", step("mad-normalizer")),
        ("cropper", step("face-cropper", size=32)),
        ("frames", Frames()),
        ("classifier", step("cmfl-extractor", weights=None, epochs=1)),
    ]
)
