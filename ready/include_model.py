"""Usage: include_model.py MODEL NAME. Puts a run's model into the package."""

import sys

from bob_fas_cmfl import load_model
from bob_fas_cmfl.estimators.included import INCLUDED
from bob_fas_cmfl.estimators.model_file import write_model
from bob_fas_cmfl.util.ownership import MODEL

model, path = load_model(sys.argv[1]), INCLUDED[sys.argv[2]]
write_model(model, path, MODEL, {**model.preprocessing_, "checks_shape": True})
