"""The assignment step of k-means."""

from typing import Any

from numba import njit

from emcli.runtime.compiled import JIT


def assign() -> Any:
    @njit(**JIT)
    def run(scores: Any, values: Any, weights: Any, centers: Any, labels: Any, sums: Any) -> float:
        """Give each row to the centre with the best of scores (starts, k, rows), which it overwrites.

        sums (starts, k, 3, d) gets each column's observed weight, residuals and squared residuals. They are taken
        afresh from values (rows, d), so the inertia is exact even where the scores are not.
        """
        starts, k, rows = scores.shape
        for s in range(starts):
            best, label = scores[s, 0], labels[s]
            for i in range(rows):
                label[i] = 0
            for c in range(1, k):
                line = scores[s, c]
                for i in range(rows):
                    label[i] += (c - label[i]) * (line[i] > best[i])
                    best[i] = max(best[i], line[i])
            for i in range(rows):
                row, center, total = values[i], centers[s, label[i]], sums[s, label[i]]
                for j in range(len(row)):
                    seen = row[j] == row[j]
                    weight, residual = weights[i] * seen, row[j] - center[j] if seen else 0.0
                    total[0, j] += weight
                    total[1, j] += weight * residual
                    total[2, j] += weight * residual * residual
        return 0.0

    return run
