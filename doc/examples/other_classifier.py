# bob pad vanilla-pad demo other_classifier.py -o svm
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from bob_fas_cmfl import PadPipeline, transformer

extractor = transformer("cmfl-extractor", weights=None, epochs=2)
pipeline = PadPipeline.around(make_pipeline(extractor, SVC()))
