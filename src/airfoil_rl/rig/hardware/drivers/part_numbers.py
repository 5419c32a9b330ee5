"""What the part number of an MS4515DO or MS4525DO says about it."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

PA_PER_INH2O = 249.089
PA_PER_PSI = 6894.757
# family: (pascals per unit of range, the ranges made)
FAMILIES = {
    "4515": (PA_PER_INH2O, (2, 4, 5, 10, 20, 30)),
    "4525": (PA_PER_PSI, (1, 2, 5, 15, 30, 50, 100, 150)),
}
ADDRESSES = {"I": 0x28, "J": 0x36, "K": 0x46} | {str(digit): 0x48 + digit for digit in range(10)}
PART_NUMBER = re.compile(
    r"(?:MS)?(?P<family>45[12]5)DO[A-Z]{2}[35](?P<output>[AB])(?P<interface>[IJKS0-9])"
    r"(?P<range>[0-9]{3})(?P<kind>[DG])[A-Z](?P<option>[FLM]?)"
)


class Part(NamedTuple):
    address: int
    low_pa: float
    high_pa: float
    margin: float
    """The share of the counts that lies beyond each end of the range."""


def parse_part(number: str) -> Part:
    match = PART_NUMBER.fullmatch(re.sub(r"[\s-]", "", number).upper())
    if not match:
        raise ValueError(
            "expected the full part number of a differential or gauge sensor, "
            "such as MS4515DO-DS3AI002DP"
        )
    if match["interface"] == "S":
        raise ValueError("this is an SPI part; only I2C parts can be read")
    if match["option"] in ("L", "M"):
        raise ValueError(
            "this is a low-power part, which needs a wake-up that a Pico or Raspberry Pi 5 "
            "cannot send; use one without the final L or M"
        )
    pa_per_unit, ranges = FAMILIES[match["family"]]
    if int(match["range"]) not in ranges:
        raise ValueError(f"the MS{match['family']}DO comes only in the ranges {list(ranges)}")
    high_pa = int(match["range"]) * pa_per_unit
    return Part(
        address=ADDRESSES[match["interface"]],
        low_pa=-high_pa if match["kind"] == "D" else 0.0,
        high_pa=high_pa,
        margin=0.10 if match["output"] == "A" else 0.05,
    )


def _readable(number: str) -> str:
    parse_part(number)
    return number


PartNumber = Annotated[str, AfterValidator(_readable)]
