"""Loss ratios, and whether premiums keep pace with the cost that the model expects."""
