"""Execution of image-to-image networks: ONNX sessions and tiling."""
