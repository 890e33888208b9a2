"""Passes a source's measurements, the design and the settings to curation."""

import polars as pl

from wellscope.analyses.design_index import DesignIndex
from wellscope.curate.inputs import ObjectMeasurements, WellDesign
from wellscope.curate.result import CurationResult
from wellscope.curate.screen import curate_object_tables, curate_well_table
from wellscope.pipeline.settings import Settings
from wellscope.pipeline.sources import WELL_KEYS, MeasurementSource
from wellscope.plates.design import NEGATIVE, Design, build_design


def resolve_design(wells: pl.DataFrame, platemap: pl.DataFrame | None, settings: Settings) -> Design:
    """Return the design of `wells` under `platemap` and `settings`."""
    return build_design(wells, platemap, settings.controls, settings.group_by, settings.factors)


def curate_measurements(source: MeasurementSource, design: Design, settings: Settings) -> CurationResult:
    """Return the well-level values of `source`, with the fields, wells and objects that `settings` exclude.

    `design.table` has one row for each of `source.wells`, in the same order. Nothing is written.
    """
    if source.by_well is not None:
        return curate_well_table(source.by_well, source.features, design.table, settings)
    design_index = DesignIndex(design.table, design.group_by, settings, factors=design.factors)
    well_design = WellDesign(
        table=design.table,
        keys=design.table.select(**WELL_KEYS),
        block_ids=design_index.blocks,
        replicate_group_ids=design_index.replicate_group_ids,
        is_negative_control=design_index.has_role(NEGATIVE),
    )
    measurements = ObjectMeasurements(
        source.objects, source.features, source.fields, source.traits, source.background_levels
    )
    return curate_object_tables(
        measurements, well_design, settings, statistics=settings.profiles.statistics, seed=settings.seed
    )
