"""The `ivlab` command."""

import os
import signal
import sys

from _ivlab import native


def main() -> int:
    """Run the command line of this process, and return its exit status."""
    # Python's own handler would wait for the whole command to end.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return native.command(os.path.abspath(sys.argv[0]), ["ivlab", *sys.argv[1:]])
