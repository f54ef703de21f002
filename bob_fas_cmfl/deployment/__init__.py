"""Using a trained model: decisions, explanations, new thresholds and ONNX."""
