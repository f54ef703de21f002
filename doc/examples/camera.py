"""Usage: camera.py MODEL CAMERA. CAMERA is a number, such as 0, or a video."""

import sys

import cv2

from bob_fas_cmfl import Detector

model, source = sys.argv[1:]
stream = Detector(model, colour_order="bgr").stream(window=10)
camera = cv2.VideoCapture(int(source) if source.isdecimal() else source)
if not camera.isOpened():
    sys.exit(f"Cannot open the camera {source}.")

shown = None
while (frame := camera.read()[1]) is not None:
    found = stream.update(frame)
    if shown != (found.decision, found.reason):
        shown = found.decision, found.reason
        print(found.frame, found.decision, found.reason or "", flush=True)
