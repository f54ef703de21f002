# bob pad vanilla-pad demo lbp-svm no_tensorflow.py -o lbp
from bob_fas_cmfl import FaceAnnotator

pipeline = globals()["pipeline"]
pipeline["cropper"].estimator.annotator = FaceAnnotator()
