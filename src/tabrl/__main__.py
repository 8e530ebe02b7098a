import sys

from tabrl.cli import main

sys.exit(main())
