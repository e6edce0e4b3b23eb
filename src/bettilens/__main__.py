"""`python -m bettilens` is the `bettilens` command."""

from bettilens.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
