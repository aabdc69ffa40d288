"""What the changes to a book's model did, and which claims still speak for the current one."""
