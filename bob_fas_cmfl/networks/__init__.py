"""Backbones, heads, losses and weights, in plain torch."""

import os

# On Linux, torch spends a third of a training step in page faults unless it may ask
# for huge pages. It reads this at its first allocation.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
# The Hugging Face client reads this when it is imported, which timm does too.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# ONNX Runtime reports on its use, unless it finds this when it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
