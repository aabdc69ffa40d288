"""From the tables users have to a validated snapshot."""
