from .table import objects as objects
