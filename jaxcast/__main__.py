"""`python -m jaxcast` is `jaxcast`."""

from jaxcast.cli.main import console

if __name__ == "__main__":
    console()
