"""Entry point of a checkout and of the frozen build."""

import sys

from gdexplorer.helper_process import HELPER_ARGUMENT, serve_requests

if __name__ == "__main__":
    if sys.argv[1:] == [HELPER_ARGUMENT]:
        serve_requests()
    else:
        from gdexplorer.cli.main import main  # Not imported by the helper, which must start fast.

        main()
