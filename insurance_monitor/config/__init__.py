"""The settings of a book, one module a section of its TOML file."""
