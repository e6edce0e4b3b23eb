"""The pipeline from a model, or from its arrays, to a report."""
