"""The result file: writing it, checking it, and rebuilding its model."""
