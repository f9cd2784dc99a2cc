"""`steadyrec prepare` as a Ray job: `ray job submit -- python jobs/prepare.py [DATA] [OPTIONS]`."""

import sys

from steadyrec.cli.app import main

if __name__ == "__main__":
    main(["prepare", *sys.argv[1:]])
