"""Tables of measurements, labels and gene expression."""
