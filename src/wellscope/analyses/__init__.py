"""Analyses of the wells of any assay or imported table. `running.analyze_wells` is the entry point."""
