"""The `stillframe` command."""

import sys


def main() -> None:
    try:
        from stillframe.cli.app import run

        run(sys.argv[1:])
    except KeyboardInterrupt:  # While the command is still being imported.
        sys.exit(130)


if __name__ == "__main__":
    main()
