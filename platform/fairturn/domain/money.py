"""Amounts of money, as exact millionths of whatever currency the site counts in."""

import re
from decimal import Decimal

from fairturn.domain.fields import Field

MONEY_UNIT = 10**6

_MONEY = re.compile(r"\d{1,9}(\.\d{0,6})?|\.\d{1,6}", re.ASCII)


def read_money(field: Field) -> int:
    return int(Decimal(field.matching(_MONEY, "a number such as 0.4, with no currency")) * MONEY_UNIT)


def money_data(millionths: int) -> float | str:
    """YAML would write a tiny float with an exponent."""
    return millionths / MONEY_UNIT if millionths >= MONEY_UNIT // 10_000 or not millionths else f"0.{millionths:06d}"
