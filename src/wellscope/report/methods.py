"""A methods paragraph, written from the steps and settings that were used."""

import tomllib
from typing import Any

from wellscope.errors import format_list
from wellscope.report.references import REFERENCES
from wellscope.results.reader import Results

_NORMALIZATION_PHRASES = {
    "robust": "centred on the median of each {within}'s {reference} and divided by their pooled spread",
    "bscore": "converted to B-scores (Brideau et al. 2003)",
    "median": "centred on the median of each {within}'s {reference}",
    "percent": "expressed as a percentage of each {within}'s {reference}",
    "none": "left as measured",
}
_TEST_PHRASES = {
    "mahalanobis": (
        "their Mahalanobis distance from the negative controls, with a shrunken covariance (Ledoit and Wolf 2004) and a"
        " null from held-out control wells"
    ),
    "mahalanobis in library": (
        "their Mahalanobis distance from the other samples, with a shrunken covariance (Ledoit and Wolf 2004)"
    ),
    "z-score in library": "a robust z-score of the readout among the samples",
    "t-test": "a t-test of the readout against the negative controls",
}
_EVIDENCE_KINDS = ("readout", "count", "morphology")
_MECHANISM_PHRASES = {
    "nearest": "from the most similar whitened profile of another compound, after Caie et al. 2010",
    "caie": "by a vote of 21 neighbours (Caie et al. 2010)",
}


def build_methods_paragraph(results: Results) -> str:
    """Return a sentence for each step and each analysis that produced `results`."""
    manifest = results.manifest
    settings = tomllib.loads((results.path / "settings.toml").read_text("utf-8"))
    input_type = "Images" if manifest.workflow else "Measurements"
    sentences = [f"{input_type} were analysed with wellscope {manifest.libraries['wellscope']}."]
    if manifest.workflow:
        sentences += dict.fromkeys(step.description for step in manifest.workflow.steps if step.description)
    if manifest.classifier:
        sentences.append("Objects were classed by a model trained on labelled examples (Hill et al. 2007).")
    return " ".join([*sentences, _describe_normalization(results, settings), *_describe_analyses(results, settings)])


def list_references(text: str) -> list[str]:
    """Return the full reference of each work that `text` cites.

    >>> list_references("As in Frey and Dueck 2007.")
    ['Frey and Dueck 2007. Clustering by passing messages between data points. Science 315:972.']
    """
    return [f"{citation}. {reference}" for citation, reference in REFERENCES.items() if citation in text]


def _describe_normalization(results: Results, settings: dict[str, Any]) -> str:
    summary = results.manifest.summary
    if summary.is_library:
        reference = "samples"
    elif (results.table("readouts")["role"] == "negative").any():
        reference = "negative controls"
    else:
        reference = "wells"
    phrase = _NORMALIZATION_PHRASES[summary.normalization_method or "none"]
    return f"Well profiles were {phrase.format(within=settings['profiles']['within'], reference=reference)}."


def _describe_evidence(results: Results) -> str:
    kinds = [kind for kind in _EVIDENCE_KINDS if f"{kind}_q" in results.hits and results.hits[f"{kind}_q"].count()]
    if not kinds:
        return ""
    return (
        "Plate and position effects were estimated from controls, replicates and inactive samples, and removed."
        f" Effects were tested on the {format_list(kinds)}, against null distributions from this screen; where several"
        " decided a call, they were combined by a weighted Simes test."
    )


def _describe_analyses(results: Results, settings: dict[str, Any]) -> list[str]:
    summary = results.manifest.summary
    sentences = []
    if summary.readout:
        sentences.append(f"The readout was {summary.readout}.")
    if results.has("quality"):
        sentences.append(
            "Z′ (Zhang et al. 1999) was computed with any choice of readout made inside cross-validation folds."
        )
    if summary.hit_method in _TEST_PHRASES:
        sentences.append(
            f"With wells or experiments as replicates, treatments were scored by {_TEST_PHRASES[summary.hit_method]},"
            f" and called at a false discovery rate of {settings['hits']['fdr']:g} (Benjamini and Hochberg 1995)."
        )
        sentences += filter(None, [_describe_evidence(results)])
    sentences_by_table = {
        "curves": "Four-parameter logistic curves were fitted in log dose, without toxic doses. Profile-likelihood"
        " intervals were widened by the variance between experiments, where those were named.",
        "mechanisms": f"Mechanisms were predicted {_MECHANISM_PHRASES[settings['mechanisms']['method']]}.",
        "clusters": f"The {summary.point_type} were clustered by affinity propagation (Frey and Dueck 2007).",
        "subtypes": "Cell lines were grouped by consensus clustering (Han et al. 2010).",
        "genes": "Genes were ranked by moderated t (Smyth 2004) and by correlation, with permutation p-values."
        " Gene sets were tested against random sets and between the cell lines.",
    }
    return sentences + [sentence for name, sentence in sentences_by_table.items() if results.has(name)]
