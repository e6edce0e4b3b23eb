"""Reports and histories on disk. See docs/file-format.md."""
