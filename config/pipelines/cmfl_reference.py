"""CMFL as its authors' code has it. The manual lists the differences."""

from bob_fas_cmfl import CMFL, PadPipeline

pipeline = PadPipeline.around(
    CMFL(**CMFL.reference.parameters),
    profiles=["cmfl", "cmfl-reference"],
    annotator__min_face_size=50,
)
