"""An estimator with the encoding of its input, its file format and its ONNX form."""
