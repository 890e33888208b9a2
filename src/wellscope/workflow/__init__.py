"""Workflows: graphs of steps that turn images into named object sets. They never see the plate map."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
