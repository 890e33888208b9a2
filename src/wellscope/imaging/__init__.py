"""Image primitives that the algorithm packages share: filters, thresholds, label images and rendering."""
