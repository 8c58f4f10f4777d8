"""Measured amounts, to the precision that people read."""

from fairturn.domain.quantities import UNIT
from fairturn.domain.resources import MEMORY


def format_measured(name: str, amount: int) -> str:
    if name != MEMORY or not amount:
        return f"{amount / UNIT:.2f}".rstrip("0").rstrip(".")
    mebibytes = round(amount / UNIT / 2**20)
    return f"{mebibytes}Mi" if mebibytes < 1024 else f"{mebibytes / 1024:.1f}".removesuffix(".0") + "Gi"
