"""The values that settings choose between, apart from pydantic so that the command starts fast."""

from typing import Literal

PrecisionName = Literal["auto", "float32", "bfloat16", "float16", "int8", "int4"]
LampVariant = Literal["corrected", "paper", "appendix-d"]
