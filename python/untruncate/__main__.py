"""`python -m untruncate`."""

import sys

from untruncate.cli import main

sys.exit(main())
