"""Tables as people save them: their files, and the values in their cells."""
