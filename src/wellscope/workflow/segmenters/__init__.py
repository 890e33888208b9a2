"""The implementations of the `Segmenter` protocol."""
