import sys

from bayes_contour.cli import main

sys.exit(main())
