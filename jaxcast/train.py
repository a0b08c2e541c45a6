"""`python -m jaxcast.train` is `jaxcast train`."""

import sys

from jaxcast.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
