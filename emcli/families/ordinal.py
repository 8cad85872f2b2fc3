"""Ordered categories, by the adjacent-category logit: the log odds of category m in class k are a_m + m · b_k."""

from collections.abc import Sequence

from emcli.data.schema import Schema
from emcli.families.loglinear import Scores, tables_of
from emcli.families.product import Product
from emcli.options import Options


class Ordinal(Product):
    def __init__(self, names: Sequence[str], schema: Schema, k: int, options: Options) -> None:
        super().__init__(tables_of(dict.fromkeys(names, "ordinal"), (), Scores.of_classes(k, names), schema), k, None)
