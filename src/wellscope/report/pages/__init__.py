"""The pages. Each is a function from `ReportData` to blocks, and returns no blocks where it does not apply."""
