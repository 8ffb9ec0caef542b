"""The spaCy components, and the way between `Doc`s and words."""
