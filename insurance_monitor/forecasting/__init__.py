"""The total cost of some covers, with a range for all that does not average out."""
