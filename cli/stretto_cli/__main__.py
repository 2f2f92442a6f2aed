import sys

from stretto_cli.main import main

sys.exit(main())
