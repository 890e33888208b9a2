"""A summary of the results in a few lines, for the terminal, a notebook and the report's first page."""

from typing import Literal, NamedTuple, Protocol

import numpy as np
import polars as pl

from wellscope.errors import format_count, format_list
from wellscope.results.manifest import RunManifest

_EXCELLENT_Z_PRIME = 0.5
"""From Zhang et al. 1999."""
_GENE_FALSE_DISCOVERY_RATE = 0.05
_MAX_SHAM_HIT_RATE = 0.1
_MIN_SHAM_COUNT = 10
"""With fewer sham treatments, the absence of hits among them says little."""

type Severity = Literal["good", "poor", ""]


class TableSource(Protocol):
    """The part of `Results` that a summary reads."""

    @property
    def manifest(self) -> RunManifest:
        """The steps, and the summary values of the analyses."""

    def has(self, name: str) -> bool:
        """Return whether the table `name` exists and has rows."""

    def table(self, name: str) -> pl.DataFrame:
        """Return the table `name`."""


class SummaryItem(NamedTuple):
    """One line of the summary."""

    title: str
    value: str
    detail: str
    page: str
    """The URL fragment of the report page with the details."""
    severity: Severity = ""


def summarize_results(results: TableSource) -> list[SummaryItem]:
    """Return items for the measurements, the assay quality and the hits, then one for each other analysis that ran."""
    optional_summaries = {
        "self_check": _summarize_self_check,
        "curves": _summarize_curves,
        "mechanism_accuracy": _summarize_mechanisms,
        "clusters": _summarize_clusters,
        "subtypes": _summarize_subtypes,
        "genes": _summarize_genes,
    }
    return [
        _summarize_measurements(results),
        _summarize_quality(results),
        _summarize_hits(results),
        *(summarize(results) for table_name, summarize in optional_summaries.items() if results.has(table_name)),
    ]


def _format_object_count(count: int, object_type: str) -> str:
    """Return `count` with `object_type`, which is in the plural."""
    if count == 1:
        return f"1 {object_type.replace('ies', 'y').rstrip('s')}"
    return f"{count:,} {object_type}"


def _summarize_measurements(results: TableSource) -> SummaryItem:
    wells = results.table("readouts")
    well_text = format_count(len(wells), "well")
    plate_text = format_count(wells["plate"].n_unique(), "plate")
    feature_text = format_count(len(results.table("features")), "feature")
    workflow = results.manifest.workflow
    if workflow and wells["found"].count():
        value = _format_object_count(round(wells["found"].sum()), workflow.traits.object_type)
        detail = f"In {well_text} on {plate_text}, with {feature_text}."
    else:
        value = well_text
        detail = f"On {plate_text}, with {feature_text}."

    statuses = results.table("fields")["Metadata_Status"].to_list() if results.has("fields") else []
    if failed_count := statuses.count("failed"):
        detail += f" {failed_count} of {format_count(len(statuses), 'field')} failed."
    if excluded_count := statuses.count("excluded"):
        detail += f" {format_count(excluded_count, 'field')} left out for quality."
    return SummaryItem("Measured", value, detail, "plates", "poor" if failed_count else "")


def _classify_z_prime(z_prime: float) -> tuple[str, Severity]:
    if z_prime >= _EXCELLENT_Z_PRIME:
        return "Yes", "good"
    if z_prime > 0:
        return "Marginally", ""
    return "No", "poor"


def _summarize_quality(results: TableSource) -> SummaryItem:
    title = "Did the assay work?"
    readout = results.manifest.summary.readout
    rows = results.table("quality").filter(control="positive", readout=pl.lit(readout, pl.String))
    z_primes = rows["z_prime"].drop_nulls().to_numpy()
    if not len(z_primes):
        return SummaryItem(title, "Cannot tell", "Z′ takes positive and negative controls on a plate.", "quality")
    median = float(np.median(z_primes))
    answer, severity = _classify_z_prime(median)
    range_text = f" (median; from {z_primes.min():.2f} to {z_primes.max():.2f})" if len(z_primes) > 1 else ""
    detail = f"On {readout}{range_text}. Above {_EXCELLENT_Z_PRIME} is excellent."
    return SummaryItem(title, f"{answer}: Z′ {median:.2f}", detail, "quality", severity)


def _summarize_hits(results: TableSource) -> SummaryItem:
    treatments = results.table("hits")
    is_selected = "hits" in results.manifest.settings.get("analyses", ["hits"])
    if treatments.is_empty() and not is_selected:
        return SummaryItem("Hits", "Not run", "The setting analyses does not include hits.", "hits")
    if treatments.is_empty() or not treatments["hit"].count():
        return SummaryItem("Hits", "Not testable", "The design has too few controls or no samples.", "hits")
    hit_names = treatments.filter(call="hit")["treatment"]
    toxic_names = treatments.filter(call="toxic")["treatment"]
    if len(hit_names):
        detail = f"{format_list(hit_names.unique(maintain_order=True), 4)}."
    else:
        detail = "No treatment stands out."
    if len(toxic_names):
        detail += f" Toxic: {format_list(toxic_names.unique(maintain_order=True), 3)}."
    if untestable_count := treatments["hit"].null_count():
        detail += f" {untestable_count:,} not testable."
    return SummaryItem("Hits", f"{len(hit_names):,} of {len(treatments):,}", detail, "hits")


def _summarize_self_check(results: TableSource) -> SummaryItem:
    rows = {row["shams"]: row for row in results.table("self_check").to_dicts()}
    detail = ""
    if lowest := rows.get("lowest doses"):
        detail = f" Active lowest doses, which may be real: {lowest['hits']} of {lowest['tested']}."
    title = "Self-check"
    if not (shams := rows.get("held-out controls")):
        return SummaryItem(title, "Cannot tell", f"No negative controls can be spared as shams.{detail}", "hits")
    detail = f"Hits among sham treatments made of held-out controls; {shams['p_below_005']} with p < 0.05.{detail}"
    is_excessive = shams["hits"] > max(1, _MAX_SHAM_HIT_RATE * shams["tested"])
    severity: Severity = "poor" if is_excessive else "good" if shams["tested"] >= _MIN_SHAM_COUNT else ""
    return SummaryItem(title, f"{shams['hits']} false of {shams['tested']}", detail, "hits", severity)


def _summarize_curves(results: TableSource) -> SummaryItem:
    curves = results.table("curves")
    primary_curves = curves.filter(pl.col("readout") == curves["readout"][0])
    potencies = [
        f"{treatment} {ec50:.3g} {unit or ''}".strip()
        for treatment, ec50, unit in primary_curves.drop_nulls("ec50").select("treatment", "ec50", "unit").rows()
    ]
    value = f"{len(potencies)} of {len(primary_curves)} with an EC50"
    return SummaryItem("Dose responses", value, format_list(potencies, 3), "curves")


def _summarize_mechanisms(results: TableSource) -> SummaryItem:
    test_name, correct_count, total_count = results.table("mechanism_accuracy").row(0)
    return SummaryItem("Mechanisms", f"{correct_count} of {total_count} right", f"With the {test_name}.", "mechanisms")


def _summarize_clusters(results: TableSource) -> SummaryItem:
    cluster_count = results.table("clusters")["cluster"].n_unique()
    if cluster_count < 2:
        return SummaryItem("Phenotype clusters", "None", "The profiles form one group.", "clusters")
    detail = f"Groups of {results.manifest.summary.point_type} that look alike."
    return SummaryItem("Phenotype clusters", str(cluster_count), detail, "clusters")


def _summarize_subtypes(results: TableSource) -> SummaryItem:
    subtypes = results.table("subtypes")["subtype"]
    value = str(subtypes.n_unique()) if subtypes.n_unique() > 1 else "None"
    return SummaryItem("Subtypes", value, f"Among {len(subtypes)} cell lines.", "subtypes")


def _summarize_genes(results: TableSource) -> SummaryItem:
    significant = results.table("genes").filter(pl.col("q_value") < _GENE_FALSE_DISCOVERY_RATE).sort("p_value")
    genes = significant["gene"].unique(maintain_order=True)
    detail = f"At a {_GENE_FALSE_DISCOVERY_RATE:.0%} false discovery rate. {format_list(genes, 4)}"
    return SummaryItem("Associated genes", str(len(genes)), detail, "genes")
