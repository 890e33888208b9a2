"""Image files and instrument exports."""
