"""Usage: score_onnx.py MODEL PHOTO RIGHT_EYE_Y RIGHT_EYE_X LEFT_EYE_Y LEFT_EYE_X."""

import json
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
about = json.loads(session.get_modelmeta().custom_metadata_map["bob_fas_cmfl"])
photo = cv2.cvtColor(cv2.imread(sys.argv[2]), cv2.COLOR_BGR2RGB)
eyes = np.array(sys.argv[3:], float).reshape(2, 2)

# With points as x + iy, aligning the eyes is z -> turn * z + shift.
found = [complex(x, y) for y, x in eyes]
wanted = [complex(x, y) for y, x in (about["crop"]["reye"], about["crop"]["leye"])]
turn = (wanted[1] - wanted[0]) / (found[1] - found[0])
shift = wanted[0] - turn * found[0]
warp = np.array(
    [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]]
)
crop = cv2.warpAffine(photo, warp, about["size"][::-1])

(scores,) = session.run(None, {"faces": crop.transpose(2, 0, 1)[None]})
score = scores[0, about["heads"].index(about["head"])]
accepted = score >= about["thresholds"][about["head"]]["frame"]
print(score, "bonafide" if accepted else "attack")
