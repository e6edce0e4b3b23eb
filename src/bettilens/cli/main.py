"""The `bettilens` command. Each subcommand imports what it needs only once it runs."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from bettilens import __version__
from bettilens.cli import analyze, demo, diff, reproduce, show
from bettilens.cli.results import rare_collections

INTERRUPTED = 130  # as a shell reports SIGINT


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {_one_line(message)} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    parser = _Parser(
        "bettilens", description="See what a neural network does to the shape of its data."
    )
    parser.add_argument("--version", action="version", version=f"bettilens {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for command in (demo, analyze, diff, show, reproduce):
        command.add_parser(subparsers)
    parser.set_defaults(run=lambda _: parser.print_help())
    args = parser.parse_args(argv)
    try:
        with rare_collections():
            args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("\nbettilens: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # the reader left, as `head` does; Python would flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ValueError, OSError, ImportError, MemoryError) as error:
        print(f"bettilens: error: {_one_line(_cause(error))}", file=sys.stderr)
        return 1
    return 0


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename2 or error.filename}: {error.strerror}"
    return f"out of memory. {error}" if isinstance(error, MemoryError) else str(error)


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
