"""`python -m jaxcast` is `jaxcast`."""

import sys

from jaxcast.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
