"""A product with a one-hot matrix, and with its transpose, without making that matrix.

`codes` is (rows, columns) and names lines of a `table` (categories, lanes). A lane is one component of one start.
"""

from typing import Any

from numba import njit

from emcli.runtime.compiled import JIT
from emcli.runtime.lanes import flat, lanes, on_stack, past, store

_load, _splat = lanes(4)


def gather() -> Any:
    @njit(**JIT)
    def run(codes: Any, table: Any, sums: Any) -> float:
        """sums[lane, row] = Σ over columns of table[code, lane], for a multiple of four lanes in the table."""
        (rows, columns), width, four = codes.shape, table.shape[1], on_stack(4)
        for row in range(rows):
            for lane in range(0, width, 4):
                lines, total = past(flat(table), lane), _splat(0.0)
                for j in range(columns):
                    total = total + _load(lines, codes[row, j] * width)
                store(four, 0, total)
                for i in range(4):
                    flat(sums)[(lane + i) * rows + row] = four[i]
        return 0.0

    return run


def scatter() -> Any:
    @njit(**JIT)
    def run(codes: Any, table: Any, weights: Any) -> float:
        """table[code, lane] += weights[lane, row]. The table's spare lanes get copies of the last."""
        (rows, columns), width, last, four = codes.shape, table.shape[1], len(weights) - 1, on_stack(4)
        for row in range(rows):
            for lane in range(0, width, 4):
                for i in range(4):
                    four[i] = flat(weights)[min(lane + i, last) * rows + row]
                lines, weight = past(flat(table), lane), _load(four, 0)
                for j in range(columns):
                    at = codes[row, j] * width
                    store(lines, at, _load(lines, at) + weight)
        return 0.0

    return run
