"""Model folders, ONNX sessions, devices and compiled kernels."""
