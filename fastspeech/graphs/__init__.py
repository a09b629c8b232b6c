"""ONNX graphs: tracing them with torch, and keeping and running them without it."""
