"""Low-dimensional maps of the profiles."""

import numpy as np
import polars as pl

from wellscope.analyses.base import Analysis, AnalysisInput
from wellscope.analyses.result import AnalysisResult
from wellscope.analyses.summary import AnalysisSummary
from wellscope.core.arrays import Array
from wellscope.discover.embedding import compute_neighbor_embedding, pca, sammon

_MAX_POINT_COUNTS = {"sammon": 1500, "tsne": 3000, "umap": 20_000}
"""Of more points than this, a method maps a random sample; the others get NaN."""
_MAX_COMPONENT_COUNT = 50
"""The principal components that the nonlinear maps start from."""
_REPORTED_COMPONENT_COUNT = 3
_LOADINGS_PER_COMPONENT = 8
_MAX_KOHONEN_FEATURE_COUNT = 150
"""With more features, the Kohonen map is trained on the principal components."""


def compute_maps(inputs: AnalysisInput) -> AnalysisResult:
    """Return `maps`, with the coordinates by PCA and by each of `clusters.maps`, and the PCA's `loadings`."""
    points = inputs.screen.embedding_input
    seed = inputs.dataset.seed
    feature_count = len(points.feature_names)
    components = pca(points.values, min(_MAX_COMPONENT_COUNT, max(_REPORTED_COMPONENT_COUNT, feature_count)))
    coordinates = {"pca": components.scores[:, :_REPORTED_COMPONENT_COUNT]}
    u_matrix = None
    for method in dict.fromkeys(inputs.settings.clusters.maps):
        if method == "kohonen":
            from wellscope.discover.som import kohonen  # Deferred, because it loads the compiler.

            values = points.values if feature_count <= _MAX_KOHONEN_FEATURE_COUNT else components.scores
            kohonen_map = kohonen(values, seed=seed)
            coordinates[method] = kohonen_map.coordinates[:, ::-1]
            u_matrix = kohonen_map.u_matrix.astype(float).round(3).tolist()
        elif method != "pca":
            coordinates[method] = _embed_sample(components.scores, method, 2, seed)
            coordinates[f"{method}3d"] = _embed_sample(components.scores, method, 3, seed)
    columns = [
        pl.Series(f"{name}_{axis}", axis_values)
        for name, matrix in coordinates.items()
        for axis, axis_values in enumerate(matrix.T, 1)
    ]
    tables = {
        "maps": points.metadata.with_columns(columns),
        "loadings": _build_loading_table(components.loadings[:_REPORTED_COMPONENT_COUNT], points.feature_names),
    }
    summary = AnalysisSummary(
        kohonen_u_matrix=u_matrix,
        explained_variance=components.explained[:_REPORTED_COMPONENT_COUNT].tolist(),
        point_type=points.point_type,
    )
    return AnalysisResult(tables, summary)


def _embed_sample(values: Array, method: str, dimension_count: int, seed: int) -> Array:
    indices = np.sort(np.random.default_rng(seed).permutation(len(values))[: _MAX_POINT_COUNTS[method]])
    coordinates = np.full((len(values), dimension_count), np.nan)
    if method == "sammon":
        coordinates[indices] = sammon(values[indices], dimension_count).points
    else:
        coordinates[indices] = compute_neighbor_embedding(values[indices], method, dimension_count, seed)
    return coordinates


def _build_loading_table(loadings: Array, feature_names: list[str]) -> pl.DataFrame:
    rows = [
        (f"PC{axis}", feature_names[column], float(axis_loadings[column]))
        for axis, axis_loadings in enumerate(loadings, 1)
        for column in np.argsort(-np.abs(axis_loadings))[:_LOADINGS_PER_COMPONENT]
    ]
    return pl.DataFrame(rows, schema=["component", "feature", "loading"], orient="row")


MAPS = Analysis(compute_maps)
