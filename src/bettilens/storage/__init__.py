"""Files, as plain data: the schema, its migrations and the containers. See docs/file-format.md."""
