"""A voice for other programs: `onnx_file.write_onnx` and `mels.write_mels`."""
