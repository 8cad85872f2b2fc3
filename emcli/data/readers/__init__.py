"""Every form of file, as batches of cells."""
