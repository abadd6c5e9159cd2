"""Run thinkledger from a clone: `python cli.py --help`."""

from thinkledger.cli import main

if __name__ == "__main__":
    main(prog_name="thinkledger")
