import sys

from gpukit._cli import main

sys.exit(main())
