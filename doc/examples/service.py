"""Run it with: MODEL=ready uvicorn service:app."""

import os

from fastapi import FastAPI, UploadFile

from bob_fas_cmfl import Detector

app = FastAPI()
detector = Detector(os.environ["MODEL"])


# FastAPI runs a plain function in a thread, so other requests are not held up.
@app.post("/check")
def check(capture: UploadFile):
    (found,) = detector.score(capture.file)
    # The score stays here, since it would tell an attacker what to improve.
    return {"decision": found.decision, "reason": found.reason}
