"""A product with a one-hot matrix, and with its transpose, without making that matrix.

`codes` is (rows, columns) and names lines of a `table` (categories, lanes). A lane is one component of one start.
"""

from typing import Any

from numba import njit

from emcli.runtime.compiled import JIT


def gather() -> Any:
    @njit(**JIT)
    def run(codes: Any, table: Any, sums: Any) -> float:
        """sums[lane, row] = Σ over columns of table[code, lane], for a multiple of four lanes in the table."""
        for row in range(len(codes)):
            for lane in range(0, len(sums), 4):
                a = b = c = d = 0.0
                for code in codes[row]:
                    line = table[code]
                    a, b, c, d = a + line[lane], b + line[lane + 1], c + line[lane + 2], d + line[lane + 3]
                sums[lane, row], sums[lane + 1, row], sums[lane + 2, row], sums[lane + 3, row] = a, b, c, d
        return 0.0

    return run


def scatter() -> Any:
    @njit(**JIT)
    def run(codes: Any, table: Any, weights: Any) -> float:
        """table[code, lane] += weights[lane, row]. The table's spare lanes get copies of the last."""
        last = len(weights) - 1
        for row in range(len(codes)):
            for lane in range(0, len(weights), 4):
                a, b = weights[lane, row], weights[min(lane + 1, last), row]
                c, d = weights[min(lane + 2, last), row], weights[min(lane + 3, last), row]
                for code in codes[row]:
                    line = table[code]
                    sums = line[lane] + a, line[lane + 1] + b, line[lane + 2] + c, line[lane + 3] + d
                    line[lane], line[lane + 1], line[lane + 2], line[lane + 3] = sums
        return 0.0

    return run
