"""From files to batches of cells, and from those to a schema and encoded rows."""
