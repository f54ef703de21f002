"""Usage: score_scene_onnx.py MODEL PHOTO TOP LEFT BOTTOM RIGHT."""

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
box, size = np.array(sys.argv[3:], float).reshape(2, 2), about["size"][0]

frame = np.array(photo.shape[:2])
side = round(min(about["scene_width"] * np.prod(box[1] - box[0]) ** 0.5, *frame))
top, left = start = (box.mean(0) - side / 2).clip(0, frame - side).round().astype(int)
square = photo[top : top + side, left : left + side]
method = cv2.INTER_AREA if side > size else cv2.INTER_LINEAR
scene = np.zeros((size, size, 4), np.uint8)
scene[..., :3] = cv2.resize(square, (size, size), interpolation=method)
(y0, x0), (y1, x1) = ((box - start) * size / side).round().clip(0, size).astype(int)
scene[y0:y1, x0:x1, 3] = 255

(scores,) = session.run(None, {"faces": scene.transpose(2, 0, 1)[None]})
accepted = scores[0, 0] >= about["thresholds"][about["head"]]["frame"]
print(scores[0, 0], "bonafide" if accepted else "attack")
