"""`python -m jaxcast.train` is `jaxcast train`."""

from jaxcast.cli.main import console

if __name__ == "__main__":
    console("train")
