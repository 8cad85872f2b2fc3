"""Fit latent-variable models to files by EM."""

__version__ = "0.1.0"
