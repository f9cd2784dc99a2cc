"""`steadyrec sweep` as a Ray job: `ray job submit -- python jobs/sweep.py [DATA] [OPTIONS]`."""

import sys

from steadyrec.cli.app import main

if __name__ == "__main__":
    main(["sweep", *sys.argv[1:]])
