"""What one core can do at best: a large matrix product, and a read of far more than its caches hold."""

import numpy as np

from benchmarks.timing import report, timed

matrix, vector = np.ones((1500, 1500)), np.ones(50_000_000)
product = min(timed(np.matmul, matrix, matrix)[0] for _ in range(5))
reading = min(timed(np.dot, vector, vector)[0] for _ in range(5))
report(lambda: [2 * len(matrix) ** 3 / product / 1e9, vector.nbytes / reading / 1e9])
