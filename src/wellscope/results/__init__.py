"""The results directory: writing, opening, migrating and exporting it."""
