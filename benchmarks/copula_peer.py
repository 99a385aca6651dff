# /// script
# requires-python = ">=3.12"
# dependencies = ["copulae==0.8.0", "pandas<3"]
# ///
"""One run of copulae's pseudo-EM, in an environment of its own, for copula_speed.py.

uv run --script benchmarks/copula_peer.py TABLE.csv COMPONENTS
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from copulae import GaussianMixtureCopula

rows = pd.read_csv(sys.argv[1])[["x1", "x2"]].to_numpy()
np.random.seed(0)  # noqa: NPY002  (copulae takes its start from the global generator)
start = time.process_time()
fit = GaussianMixtureCopula(int(sys.argv[2]), 2).fit(rows, method="pem").params
seconds = time.process_time() - start
print(json.dumps({"seconds": seconds, "mixture": [part.tolist() for part in (fit.prob, fit.means, fit.covs)]}))
