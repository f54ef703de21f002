# python in_scikit_learn.py
import pandas as pd
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline

from bob_fas_cmfl import CMFL, FaceAnnotator, FaceCropper, MADNormalizer

table = pd.read_csv("faces.csv").query("group == 'train'")
X = [{"rgb": row.filename, "depth": row.depth} for row in table.itertuples()]
y = table.attack_type.isna().astype(int)

# Small crops and a random start let this run in seconds.
method = CMFL(weights=None, epochs=1)
pipeline = make_pipeline(FaceAnnotator(), MADNormalizer(), FaceCropper(32), method)
scores = pipeline.fit(X, y).decision_function(X)

search = GridSearchCV(pipeline, {"cmfl__gamma": [0, 3]}, cv=GroupKFold(2))
search.fit(X, y, groups=table.subject)
print(scores, search.best_params_)
