"""Distributions of one observation given its component, shared by mixtures and HMMs."""
