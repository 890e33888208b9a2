"""Readers of plate maps, in list or grid form."""
