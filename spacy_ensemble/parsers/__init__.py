"""Members: parsers that map words to a parse, and know nothing of `Doc`."""
