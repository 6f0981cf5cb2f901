"""The stack of depthwise separable convolutions with which both the detector and the anomaly scorer begin."""
