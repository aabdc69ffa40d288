"""What each command does with a book file, apart from the monthly run."""
