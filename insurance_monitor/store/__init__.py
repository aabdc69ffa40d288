"""Where state lives: a database for the ledger, and a folder of content-addressed files."""
