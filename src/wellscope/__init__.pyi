from . import curate as curate
from . import discover as discover
from . import errors as errors
from . import measure as measure
from . import profiles as profiles
from . import report as report
from . import segment as segment
from . import simulate as simulate
from . import stats as stats
from . import voxels as voxels
from . import workflow as workflow
from .core.features import FeatureSpec as FeatureSpec
from .core.features import Measurements as Measurements
from .core.objects import ObjectSet as ObjectSet
from .errors import WellscopeError as WellscopeError
from .pipeline.analysis import analyze as analyze
from .pipeline.demos import demo as demo
from .pipeline.inspection import inspect as inspect
from .pipeline.running import run as run
from .pipeline.settings import Settings as Settings
from .readers.images.screens import open_screen as open_screen
from .readers.platemaps.loading import read_platemap as read_platemap
from .readers.tables.loading import read_table as read_table
from .results.exports import export as export
from .results.reader import Results as Results
from .results.reader import open_results as open_results

__version__: str
