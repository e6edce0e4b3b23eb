"""Reports and histories as plain data, and in words."""
