"""The command line. A command imports what it needs when it runs, so that help appears quickly."""

import io
import sys


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows has a code page, which lacks most characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if len(sys.argv) == 1 and has_terminal():
            from llmpsrl.tui.app import open_tui

            open_tui()
        else:
            from llmpsrl.cli.app import invoke

            sys.exit(invoke(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)


def has_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))
