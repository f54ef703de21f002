"""The rows and columns that several of the papers' tables have."""

from bob_fas_cmfl import Method

#: The methods of the CMFL paper's comparisons.
MULTI_CHANNEL = {
    "MC-PixBiS": "mc-pixbis",
    "MCCNN-OCCL-GMM": "mccnn-occl-gmm",
    "MC-ResNetDLAS": "mc-resnet-dlas",
    "RGBD-MH-BCE": "rgbd-mh-bce",
    "CMFL": "cmfl",
}
#: Those of the Hyp-OC paper's.
ONE_CLASS = {
    "OC-SVM": "oc-svm",
    "OC-GMM": "oc-gmm",
    "SVDD": "svdd",
    "MD": "mahalanobis",
    "OC-CNN": "oc-cnn",
    "AD-fPAD": "ad-fpad",
    "DROCC": "drocc",
    "Hyp-OC": "hyp-oc",
}
# These are in neither paper. A --set for the papers' networks must not reach them.
_DINO = {"classifier__backbone": "dinov2-small", "classifier__weights": "dinov2"}
#: Naming the channels refuses a download that lacks depth.
DINO_WITH_DEPTH = {
    "DINO-OC, colour": Method("dino-oc", **_DINO, classifier__channels=("rgb",)),
    "DINO-CMFL": Method("dino-cmfl", **_DINO, classifier__channels=("rgb", "depth")),
}
DINO_ON_COLOUR = {
    "DINO-OC": Method("dino-oc", **_DINO),
    "DINO-CMFL, two classes": Method("dino-cmfl", **_DINO),
}

_ATTACKS = "Flexiblemask Glasses Makeup Mannequin Papermask Rigidmask Tattoo Replay"
HQ_WMCA_UNSEEN = {name: f"hq-wmca:LOO_{name}" for name in _ATTACKS.split()}
COLOUR_DATASETS = {
    "ROSE-Youtu": "rose-youtu",
    "MSU-MFSD": "msu-mfsd",
    "CASIA-MFSD": "casia-mfsd",
    "Replay-Attack": "idiap-replay-attack",
    "OULU-NPU": "oulu",
}
HYP_OC_NOTE = "The paper's HTER is an EER on eval, at an epoch chosen with attacks."
