"""Figures of a saved fit. Only this package imports matplotlib."""
