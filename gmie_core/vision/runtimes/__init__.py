"""What runs an encoder: ONNX Runtime on the CPU, or torch on the CPU or a GPU."""
