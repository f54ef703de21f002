"""A small network for live cameras, which learns from a trained model.

Name that model with ``--set classifier__teacher=FILE``. By default it is ``ready``.
"""

from bob_fas_cmfl import Distilled, PadPipeline

pipeline = PadPipeline.around(
    Distilled(), profiles=["distilled", "scene-if-any"], annotator__search="quick"
)
