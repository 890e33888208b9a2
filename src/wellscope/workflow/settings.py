"""The settings that determine what is measured. Changing one requires reading the images again."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, field_validator

from wellscope.core.settings import BaseSettings, Names
from wellscope.errors import SettingsError, suggest_name
from wellscope.measure.families import resolve_families
from wellscope.voxels.settings import VoxelSettings
from wellscope.workflow.object_settings import ObjectSettings, validate_object_settings
from wellscope.workflow.presets import DEFAULT_ASSAY, PRESETS

Diameter = Annotated[float, Field(ge=3, le=2000)]


class ChannelSettings(BaseSettings):
    """What each channel shows. Give a channel's name or number."""

    nuclei: str | None = None
    """The DNA stain, or `none`. Default: recognized by its name, else by its appearance."""
    signal: str | None = None
    """The channel that holds the spots, outlines the organoids or shows the colonies. Default: inferred."""
    cytoplasm: Names | None = None
    """The stains that fill the cell; `[]` gives a ring around each nucleus. Default: all that do."""
    membrane: str | None = None
    """A stain of the cell's outline. Default: a channel named so."""


class SegmentationSettings(BaseSettings):
    """How objects are found."""

    method: Literal["network", "threshold"] = "network"
    """For nuclei in a plane. Stacks are thresholded."""
    diameter: Diameter | None = None
    """Of a typical nucleus, organoid or colony, in pixels. Default: estimated."""
    projection: Literal["none", "max", "focus"] | None = None
    """How a stack becomes a plane for `cells` and `puncta`. Default: none from 8 planes up, else max."""
    border: Literal["nuclei", "cells", "keep"] = "nuclei"
    """Exclude a cell, in all compartments, if its nucleus touches the image border, if any of it does, or never.
    Organoids and colonies on the border are excluded unless this is `keep`."""
    masks: str | None = None
    """A directory of label images of nuclei from another program, named as the images, in place of segmenting."""
    cell_masks: str | None = None
    """The same for whole cells. Each is paired with the nucleus that it holds most of."""


class SpotSettings(BaseSettings):
    """How the `puncta` assay finds spots."""

    method: Literal["blobs", "isodata"] = "blobs"
    """`isodata` is the recipe of Kriston-Vizi et al.: local k-means for nuclei, then a threshold for each zone."""
    diameter: Annotated[float, Field(ge=1, le=200)] | None = None
    """In pixels. Default: estimated."""
    threshold: PositiveFloat = 4.0
    """How many standard deviations of noise and texture a spot must stand out."""
    strong_nucleus: PositiveFloat | None = None
    """For `isodata`: the intensity above which a class is nucleus, not bleed-through.
    Default: 30% of the way up the nuclear channel's intensity range.    """


class OrganoidSettings(BaseSettings):
    """Which organoids and colonies count."""

    smallest: Annotated[float, Field(ge=0, le=1)] = 0.3
    """The minimum diameter, as a fraction of the typical one."""
    dimmest: Annotated[float, Field(ge=0, le=1)] = 0.15
    """The minimum mean intensity above the background, as a fraction of 40% of the intensity range."""
    save_crops: bool = False
    """Also save each organoid's 3D crop as OME-TIFF, in `pictures/`."""


class ImageSettings(BaseSettings):
    """All settings of the workflow."""

    assay: str = DEFAULT_ASSAY
    """cells, puncta, voxels, organoids or colonies."""
    features: Names = ("standard",)
    """basic, standard or full, or a list of families. Organoids and colonies add families only for `full` or a list."""
    flat_field: bool = True
    """Correct uneven illumination, for each plate and channel."""
    seed: NonNegativeInt = 0
    """For every random choice."""
    channels: ChannelSettings = ChannelSettings()
    segmentation: SegmentationSettings = SegmentationSettings()
    spots: SpotSettings = SpotSettings()
    voxels: VoxelSettings = VoxelSettings()
    organoids: OrganoidSettings = OrganoidSettings()
    objects: dict[str, ObjectSettings] = Field(default={})

    def get_object_settings(self, name: str) -> ObjectSettings:
        """Return the settings of the set `name`, given in any letter case, or the defaults if there are none."""
        return next((value for key, value in self.objects.items() if key.lower() == name.lower()), ObjectSettings())

    @field_validator("objects")
    @classmethod
    def _validate_objects(cls, objects: dict[str, ObjectSettings]) -> dict[str, ObjectSettings]:
        validate_object_settings(objects)
        return objects

    @field_validator("features")
    @classmethod
    def _validate_features(cls, features: tuple[str, ...]) -> tuple[str, ...]:
        resolve_families(features)
        return features

    @field_validator("assay")
    @classmethod
    def _validate_assay(cls, assay: str) -> str:
        if assay.lower() not in PRESETS:
            raise SettingsError(f"There is no assay '{assay}'. {suggest_name(assay, PRESETS)}")
        return assay.lower()
