"""`python -m culeak` is the command, for where its folder is not on the PATH."""

import os
import signal
import sys

from culeak._command import find_command


def main() -> int:
    # Python ignores these as it starts, and the user's program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        command = str(find_command())
        os.execv(command, [command, *sys.argv[1:]])
    except OSError as error:
        print(f"culeak: {error}", file=sys.stderr)
        return 125


if __name__ == "__main__":
    sys.exit(main())
