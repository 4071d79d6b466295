"""ONNX graphs that predict as a model does."""
