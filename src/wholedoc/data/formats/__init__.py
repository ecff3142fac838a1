"""Each format of file, to tables or to the text of a document."""
