"""Saved fits, applied to data. Everything streams, one batch at a time."""
