"""Reports at intervals while a model trains."""
