"""Reading users' files: images, plate maps and tables. This package never writes."""
