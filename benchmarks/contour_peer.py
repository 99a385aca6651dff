# /// script
# requires-python = ">=3.12"
# dependencies = ["fdasrsf==2.7.5", "pandas"]
# ///
"""Print the CPU seconds of fdasrsf's Karcher mean, in an environment of its own, for contour_speed.py.

uv run --script benchmarks/contour_peer.py OUTLINES.csv C|O NODES
"""

import sys
import time

import numpy as np
import pandas as pd
from fdasrsf import fdacurve

path, mode, nodes = sys.argv[1], sys.argv[2], int(sys.argv[3])
curves = []
for _, rows in pd.read_csv(path).groupby("specimen"):
    points = rows[["x", "y"]].to_numpy()
    points = np.vstack([points, points[:1]]) if mode == "C" else points
    arc = np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum())
    curves.append([np.interp(np.linspace(0, arc[-1], nodes), arc, values) for values in points.T])
start = time.process_time()
fdacurve(np.stack(curves, axis=-1), mode=mode, N=nodes).karcher_mean(cores=1)
print(time.process_time() - start)
