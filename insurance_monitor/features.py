"""How a feature is read, and how its values travel from an extract to a model."""

from typing import Literal

# A model's "category" is text in which 1 and 1.0 are one level. "either" leaves it to the values.
Kind = Literal["number", "text", "category", "either"]
# Features are tidied for monitoring. Where that changes a model's input, this column has it as written.
WRITTEN = "written:"
# Marks a category that came as a floating-point number, which does not say whether it was 1, 1.0 or 1.00.
UNSPELLED = "\x1f"
# In a snapshot, this comes before the header of a prediction column that does not take its target's name.
PREDICTION = "prediction:"
