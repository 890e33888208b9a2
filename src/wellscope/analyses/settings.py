"""Settings of the analyses. Changing one requires no image to be read again."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from wellscope.analyses.registry import ANALYSES
from wellscope.core.settings import BaseSettings, Names
from wellscope.errors import SettingsError, suggest_name
from wellscope.plates.design import ControlSettings

OpenFraction = Annotated[float, Field(gt=0, lt=1)]
Statistic = Literal["mean", "median", "sd", "mad", "ks"]


class ProfileSettings(BaseSettings):
    """From objects to normalized well profiles."""

    statistics: tuple[Statistic, ...] = ()
    """How a well summarizes its objects: mean, median, sd, mad, ks. The first, a mean or median, keeps the plain names.
    Default: the median of what is measured on cells, and the mean of counts, fractions and imported tables."""
    normalise: Literal["robust", "median", "percent", "bscore", "none"] | None = None
    """For the saved profiles. `robust`: the z-scores that are tested, about the plate's control median. `median`: only
    subtract that. `percent`: of it. Default: `bscore` for a library whose layout allows it, else `robust`."""
    within: Literal["plate", "batch", "screen"] = "plate"
    """Whose controls a well is compared with."""
    edge_correction: bool = True
    """Remove the effects of position that the controls, replicates and inactive samples show."""
    whiten: Literal["none", "screen", "batch"] = "none"
    """Whiten the saved profiles by the shrunken covariance of all controls, or then also of each batch's."""
    fewest_objects: NonNegativeInt | None = None
    """A well with fewer objects has a count but no profile. Default: a tenth of a typical well's, from 1 to 20."""
    redundancy: Annotated[float, Field(gt=0, le=1)] = 0.95
    """Of features that correlate more than this, the saved profiles keep the first."""
    drop_outlying_controls: bool = True
    """Leave outlying negative controls out of their plate's level and spread. They stay in Z' and in the null."""

    @field_validator("statistics", mode="before")
    @classmethod
    def _prepend_central_statistic(cls, value: Any) -> tuple[str, ...]:
        names = (value,) if isinstance(value, str) else tuple(value)
        if not names or names[0] in ("mean", "median"):
            return names
        return tuple(dict.fromkeys(("mean", *names)))


class HitSettings(BaseSettings):
    """How hits are called."""

    method: Literal["combined", "mahalanobis", "readout"] | None = None
    """Which evidence makes a hit: that of the readout, the count and the morphology together, the morphology alone, or
    the readout alone. Default: `readout` if the setting `readout` names one, else `combined`."""
    against: Literal["controls", "samples"] | None = None
    """Default: the plate's own samples for a single-dose library, else the negative controls."""
    fdr: OpenFraction = 0.05
    """The false discovery rate."""
    toxic_below: OpenFraction = 0.5
    """The viability under which a treatment is toxic."""
    fold: PositiveFloat = 2.0
    """For the threshold method: the minimum fold change of the readout, in the direction of the positive controls."""
    viability: Annotated[float, Field(ge=0, le=1)] = 0.8
    """For the threshold method: the minimum viability."""
    classes: Names = ()
    """Treatments or roles for a random forest to classify. Default: the controls, if there are several kinds."""
    primary: str | None = None
    """The results directory of an earlier screen, to compare hits with."""


class MechanismSettings(BaseSettings):
    """How mechanisms are predicted."""

    method: Literal["nearest", "caie"] = "nearest"
    """`nearest`: the most similar whitened profile. `caie`: a vote of 21 neighbours by Euclidean distance."""


class ClusterSettings(BaseSettings):
    """Phenotype clusters and maps."""

    of: Literal["wells", "fields", "objects"] | None = None
    """What is clustered and mapped. Default: objects for organoids and colonies, else wells."""
    count: PositiveInt | None = None
    """How many clusters. Default: found from the data."""
    rule: Literal["separation", "knee"] = "separation"
    """How the number is found. `knee` is Phindr3D's rule."""
    similarity: Literal["euclidean", "correlation"] = "euclidean"
    """The measure of similarity between profiles."""
    maps: tuple[Literal["pca", "sammon", "tsne", "umap", "kohonen"], ...] = ("pca",)
    """Which maps are drawn: pca, sammon, tsne, umap (an extra), kohonen."""
    subtypes: PositiveInt | None = None
    """How many subtypes of cell line. Default: found from the data."""
    consensus: Literal["overlap", "ks"] = "overlap"
    """How groups' mixtures are compared in consensus clustering. `ks` is Han's test, which depends on the numbering."""

    @field_validator("maps", mode="before")
    @classmethod
    def _wrap_single_name(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value


class GeneSettings(BaseSettings):
    """Genes associated with phenotypes."""

    expression: str | None = None
    """A table of genes by samples, on a log scale. Samples are named as the cell lines are."""
    sets: str | None = None
    """A GMT file of gene sets, for enrichment."""
    svm: bool = True
    """Also rank the top 50 genes of each subtype by cross-validated SVM error."""


class AnalysisSettings(BaseSettings):
    """All the settings that act after measurement and curation."""

    readout: str | None = None
    """The feature for Z', curves and hits; or `count`, or `distance`. Default: chosen from the controls."""
    curves: Names = ()
    """More features to fit dose-response curves to, beside the readout and the count."""
    group_by: Names | None = None
    """Columns whose values are conditions with their own controls. Default: cell line, and any that split the controls.
    """
    analyses: Names = tuple(ANALYSES)
    """Which analyses run. One that reads the result of another, as `genes` reads `subtypes`, runs that too."""
    controls: ControlSettings = ControlSettings()
    profiles: ProfileSettings = ProfileSettings()
    hits: HitSettings = HitSettings()
    mechanisms: MechanismSettings = MechanismSettings()
    clusters: ClusterSettings = ClusterSettings()
    genes: GeneSettings = GeneSettings()

    @field_validator("analyses")
    @classmethod
    def _validate_analysis_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in ANALYSES:
                raise SettingsError(f"analyses: there is no analysis '{name}'. {suggest_name(name, list(ANALYSES))}")
        return names
