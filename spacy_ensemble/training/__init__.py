"""Training pipelines from treebanks."""
