"""The summary of how a lexicalizer translated its words."""

from collections.abc import Mapping


def format_coverage(counts: Mapping[str, int]) -> str:
    """Return one line with the percentage of each category in `counts`, a word count by name."""
    total = sum(counts.values())
    parts = ", ".join(f"{count / total:.1%} {name}" for name, count in counts.items() if count)
    return f"Coverage of {total:,} words: {parts}."
