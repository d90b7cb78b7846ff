"""The same as ``survnets train``."""

import sys

from survnets.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
