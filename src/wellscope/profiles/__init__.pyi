from .spatial import b_score as b_score
from .whitening import Whitener as Whitener
