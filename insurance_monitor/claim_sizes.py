"""x"""

CLUSTER = 5
