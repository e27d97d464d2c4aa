"""The optional step that runs clips through R(2+1)D-18 or an ONNX model."""
