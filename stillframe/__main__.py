"""The `stillframe` command."""

import sys

from stillframe._shadow import unshadow


def main() -> None:
    unshadow()
    from stillframe.cli.app import run

    run(sys.argv[1:])


if __name__ == "__main__":
    main()
