"""Treebank files: CoNLL-U, CoNLL-X/2007 and CoNLL-2009."""
