"""Types and primitives that all packages share."""
