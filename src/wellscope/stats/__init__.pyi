from .curves import Curve as Curve
from .curves import fit_curve as fit_curve
from .separation import Separation as Separation
from .separation import separation as separation
from .subsets import cfs as cfs
from .testing import benjamini_hochberg as benjamini_hochberg
