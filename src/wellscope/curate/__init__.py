"""Steps that need the plate, the controls or labels. They add columns and exclusion records, and delete nothing."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
