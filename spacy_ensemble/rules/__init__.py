"""The well-formedness rules of Universal Dependencies, and the repair of parses that break them."""
