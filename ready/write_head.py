"""Usage: write_head.py MODEL. Puts a run's model into the package, as ``ready``."""

import sys

from bob_fas_cmfl import load_model
from bob_fas_cmfl.estimators.earlier import READY
from bob_fas_cmfl.estimators.model_file import write_model
from bob_fas_cmfl.util.ownership import MODEL

model = load_model(sys.argv[1])
write_model(model, READY, MODEL, {**model.preprocessing_, "checks_shape": True})
