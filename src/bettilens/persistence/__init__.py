"""Exact barcodes, from our own kernel and from libraries."""
