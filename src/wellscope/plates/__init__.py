"""Wells, fields and the experimental design."""
