"""Wall time and peak memory. A benchmark takes the command's options and a temporary directory, and yields metrics."""
