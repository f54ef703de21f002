"""MTCNN without TensorFlow, as in: bob bio annotate -a mtcnn-torch -d DATABASE."""

from bob.bio.base.annotator import Callable

from bob_fas_cmfl import FaceAnnotator

annotator = Callable(FaceAnnotator())
