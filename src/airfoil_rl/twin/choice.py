"""Which twin `identify` fits. Apart from the settings, since `--help` should not load pydantic."""

from typing import Literal

ModelChoice = Literal["auto", "physical", "neural"]
