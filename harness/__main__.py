"""`python -m tokspec`."""

import os
import sys

if __name__ == "__main__":
    # -m puts the working folder first, where a json.py would take the place of the real one.
    if not sys.flags.safe_path and sys.path[0] == os.getcwd():
        del sys.path[0]

    from tokspec.cli import main

    main()
