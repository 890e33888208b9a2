"""Writing of the report. Its data files are scripts, because a `file:` page can load scripts but cannot fetch."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from importlib.resources import files

from pydantic_core import to_json

from wellscope.errors import ResultsError
from wellscope.imaging.rendering import generate_distinct_colors
from wellscope.plates.fields import FieldKey
from wellscope.plates.wells import infer_plate_format, parse_well_position
from wellscope.report.colors import GRAY, PALETTE
from wellscope.report.contents import PAGES
from wellscope.report.data import ReportData
from wellscope.report.images import FieldImages, copy_images
from wellscope.report.values import (
    FEATURES_PER_CHUNK,
    build_crop_links,
    iter_value_chunks,
    load_cropped_objects,
    select_report_features,
)
from wellscope.results.files import write_bytes
from wellscope.results.reader import Results

_MANIFEST_FACTS = ("readout", "readout_unit", "group_by", "treatment_columns", "normalise")
_MAX_CATEGORY_COUNT = 250


def write_report(results: Results) -> None:
    """Write `report/` in the directory of `results`, and delete the stale data of an earlier report.

    Raises `ResultsError` if a file cannot be written.
    """
    data = ReportData.from_results(results)
    report_directory = results.report.parent
    try:
        images = copy_images(data, report_directory / "images")
    except OSError as error:
        raise ResultsError(
            f"The report's images cannot be written to {report_directory} ({error}). Free some space and run it again."
        ) from error

    data_directory = report_directory / "data"
    written_paths = set()
    for name, content in _iter_data_files(data, images):
        path = data_directory / f"{name}.js"
        write_bytes(path, b'provide("%b",%b);' % (name.encode(), to_json(content, inf_nan_mode="null")))
        written_paths.add(path)
    for stale_path in set(data_directory.iterdir()) - written_paths:
        stale_path.unlink()

    plotly_bundle = files("plotly") / "package_data" / "plotly.min.js"
    for asset in (*files(__package__).joinpath("assets").iterdir(), plotly_bundle):
        write_bytes(report_directory / asset.name, asset.read_bytes())


def _iter_data_files(data: ReportData, images: Mapping[FieldKey, FieldImages]) -> Iterator[tuple[str, object]]:
    """Yield the name and the content of each data file. The manifest, `index`, is last."""
    navigation = []
    for name, page in PAGES.items():
        if blocks := page.build_blocks(data):
            navigation.append((name, page.title))
            yield name, blocks
    feature_names = select_report_features(data)
    objects = load_cropped_objects(data, images)
    for index, chunk in enumerate(iter_value_chunks(data, feature_names, objects)):
        yield f"values{index}", chunk
    yield "crops", build_crop_links(data, objects)
    contents = {"pages": navigation, "features": feature_names, "featuresInAFile": FEATURES_PER_CHUNK}
    yield "index", _build_manifest(data, images) | contents


def _build_manifest(data: ReportData, images: Mapping[FieldKey, FieldImages]) -> dict[str, object]:
    wells = data.well_table
    images_by_well = defaultdict(list)
    for key in sorted(images, key=FieldKey.get_sort_key):
        images_by_well[key.plate, key.well].append([key.site, key.time, images[key].url_prefix, *images[key].kinds])
    workflow = data.manifest.workflow
    object_type = workflow.traits.object_type if workflow else None
    object_sets = workflow.object_sets if workflow else ()
    has_categories = any(feature.family == "Voxels" for feature in data.feature_specs.values())
    return {
        "title": data.path.name,
        "facts": {key: data.facts.get(key) for key in _MANIFEST_FACTS} | {"noun": object_type},
        "colours": workflow.channel_colors if workflow else {},
        "outlines": {record.name: record.outline_color for record in object_sets if record.outline_color},
        "wells": {column.name: column.to_list() for column in wells if column.count()},
        "places": [parse_well_position(well) for well in wells["well"]],
        "format": infer_plate_format(wells["well"].unique()),
        "pictures": [images_by_well.get(key, []) for key in wells.select("plate", "well").rows()],
        "palette": PALETTE,
        "grey": GRAY,
        "categoryColours": generate_distinct_colors(_MAX_CATEGORY_COUNT).tolist() if has_categories else [],
    }
