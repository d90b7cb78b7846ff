"""The same as ``survnets evaluate``."""

import sys

from survnets.cli.main import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
