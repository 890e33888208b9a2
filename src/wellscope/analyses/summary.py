"""The values that the analyses store in `run.json`, beside their tables."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field


class GeneScatterData(BaseModel):
    """The data of the report's gene plots. Every list has one entry for each of `lines`."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    lines: list[str]
    subtypes: list[int]
    """Numbered from 1; 0 for a line without a subtype."""
    genes: dict[str, list[float]]
    """Expression on a log scale, by gene."""
    features: dict[str, list[float]]
    """Mean values, by feature name."""


class AnalysisSummary(BaseModel):
    """A field is `None` if no analysis set it. Aliases are the stored keys; unknown keys are ignored on loading.

    >>> summary = AnalysisSummary.model_validate({"library": False, "assay": "cells"})
    >>> summary.is_library, summary.model_dump(mode="json", exclude_none=True)
    (False, {'library': False})
    """

    model_config = ConfigDict(
        frozen=True, extra="ignore", validate_by_name=True, serialize_by_alias=True, ser_json_inf_nan="constants"
    )

    readout: str | None = None
    """The name of the readout: a feature, `count`, `distance` or `control score`."""
    readout_unit: str | None = None
    group_by: list[str] | None = None
    """The columns whose values are conditions with their own controls."""
    treatment_columns: list[str] | None = None
    """The columns that identify a row of the `hits` table."""
    normalization_method: Annotated[str | None, Field(alias="normalise")] = None
    """The value of `profiles.normalise` that was applied."""
    is_library: Annotated[bool | None, Field(alias="library")] = None
    """Whether samples, rather than negative controls, are the reference."""
    hit_method: str | None = None
    """The method that decides the `hit` column."""
    feature_tree: list[list[float]] | None = None
    """The SciPy linkage matrix of the features in `feature_correlations`."""
    kohonen_u_matrix: Annotated[list[list[float]] | None, Field(alias="kohonen_roughness")] = None
    """For each node of the Kohonen map, the mean distance to its neighbors."""
    explained_variance: Annotated[list[float] | None, Field(alias="explained")] = None
    """The fraction of the variance in each of the first three principal components."""
    point_type: Annotated[str | None, Field(alias="clustered")] = None
    """What is clustered and mapped, in the plural: `wells`, `fields` or the assay's object type."""
    cluster_search: dict[str, list[float]] | None = None
    """The cluster counts that were tried (`clusters`), with their `silhouette` or their `preference`."""
    gene_points: GeneScatterData | None = None

    def merge(self, other: Self) -> Self:
        """Return a copy in which the fields of `other` that are not `None` replace these.

        >>> merged = AnalysisSummary(readout="count").merge(AnalysisSummary(hit_method="t-test"))
        >>> merged.readout, merged.hit_method
        ('count', 't-test')
        """
        return self.model_copy(update={name: value for name, value in other if value is not None})
