"""Induced maps between layers, and each feature through depth."""
