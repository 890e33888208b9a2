"""The parameters that several speed benchmarks share."""

DEMO_ASSAYS = ("cells", "puncta", "voxels", "organoids", "colonies")
PUBLISHED_BLOCK_SHAPES = {"supervoxel": (3, 10, 10), "megavoxel": (2, 6, 6)}
"""(Z, Y, X), as in Mergenthaler et al."""
