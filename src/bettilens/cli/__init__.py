"""The `bettilens` command."""
