"""Instrument exports. Each defines `read_index(listing)`, which `screens.INSTRUMENTS` registers."""
