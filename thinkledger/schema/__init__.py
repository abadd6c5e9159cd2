"""The vocabulary, records and errors that the other packages share."""
