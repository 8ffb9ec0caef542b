"""Normalization of the members' labels, and detection of incompatible label schemes."""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from ..errors import InputError
from ..relations import UNIVERSAL_RELATIONS, strip_subtype
from ..types import Column, Parse, has_shared_values

LabelMap = Mapping[str, Any]
"""Old label → new label for all members, or a member's name → such a map for that member."""

MIN_SCHEME_SAMPLE_WORDS = 2000
"""A sample of this many words is sufficient to verify that label schemes agree."""
_ONLY_IN_UD = {"obj", "obl", "flat", "fixed"}
_MIN_FOREIGN_FRACTION, _MIN_FOREIGN_COUNT = 0.03, 15


def get_mapped_labels(label_map: LabelMap | None) -> set[str]:
    """Return the labels that `label_map` maps to, for any member."""
    targets = (label_map or {}).values()
    return {x for new in targets for x in ([new] if isinstance(new, str) else new.values())}


def reconcile_labels(
    parses: Mapping[str, Parse], label_map: LabelMap | None = None
) -> dict[str, Parse]:
    """Return `parses` with one spelling for each label, and one label for the root.

    Labels that differ only in case get the lowercase spelling, and roots get the first member's
    root label.

    Args:
        parses: The members' parses by name.
        label_map: Applied first. It ignores case, and matches a full label or else the label
            without its subtype.
    """
    if not label_map and has_shared_values([parse.deps for parse in parses.values()]):
        return dict(parses)
    common_map = {old: new for old, new in (label_map or {}).items() if isinstance(new, str)}
    renamed, root_label = {}, None
    all_labels: set[str] = set()
    for name, parse in parses.items():
        member_map = (label_map or {}).get(name)
        pairs = {**common_map, **member_map} if isinstance(member_map, Mapping) else common_map
        mapping = {old.casefold(): new for old, new in pairs.items()}
        labels = renamed[name] = [
            mapping.get(x.casefold(), mapping.get(strip_subtype(x).casefold(), x))
            for x in parse.deps.values
        ]
        all_labels.update(labels)
        if (parse.heads == 0).any():
            root_id = np.bincount(parse.deps.ids[parse.heads == 0]).argmax()
            if (parse.heads[parse.deps.ids == root_id] == 0).all():
                root_label = labels[root_id] = root_label or labels[root_id]
    # Of a label's spellings, the one with the most lowercase letters sorts last.
    spellings = {x.casefold(): x for x in sorted(all_labels)}
    return {
        name: parse.with_labels(Column.of(spellings[x.casefold()] for x in renamed[name]))
        for name, parse in parses.items()
    }


def _count_relations(parse: Parse) -> Counter[str]:
    """Count non-root uses of each relation. A relation that is known but unused has 0."""
    counts: Counter[str] = Counter()
    label_counts = np.bincount(parse.deps.ids[parse.heads > 0], minlength=len(parse.deps.values))
    for label, count in zip(parse.deps.values, label_counts.tolist(), strict=True):
        counts[strip_subtype(label).casefold()] += count
    counts.pop("root", None)
    return counts


def _find_foreign_labels(counts: Counter[str], other_counts: Counter[str]) -> set[str]:
    """Return the labels that only `counts` has if they indicate another scheme, or else none."""
    exclusive = {label for label, count in counts.items() if count and label not in other_counts}
    is_only_other_ud = _ONLY_IN_UD & set(other_counts) and not _ONLY_IN_UD & set(counts)
    if is_only_other_ud and exclusive - UNIVERSAL_RELATIONS:
        return exclusive
    exclusive_count = sum(counts[label] for label in exclusive)
    other_exclusive_count = sum(n for label, n in other_counts.items() if label not in counts)
    threshold = max(_MIN_FOREIGN_COUNT, _MIN_FOREIGN_FRACTION * counts.total())
    return exclusive if min(exclusive_count, other_exclusive_count) >= threshold else set()


def check_schemes(parses: Mapping[str, Parse], forms: Column, remedy: str) -> None:
    """Verify that the members' labels come from one scheme.

    Two schemes differ if each uses, on 3% of the words, labels that the other never does. For any
    number of words, they also differ if one is clearly UD and the other is clearly not.

    Args:
        parses: The members' parses by name.
        forms: The words, which the error message quotes.
        remedy: The last sentence of the error message.

    Raises:
        InputError: If two members' schemes differ.
    """
    if has_shared_values([parse.deps for parse in parses.values()]):
        return
    counts = {name: _count_relations(parse) for name, parse in parses.items()}
    for pair in combinations(parses, 2):
        for name, other in pair, pair[::-1]:
            if foreign := _find_foreign_labels(counts[name], counts[other]):
                examples = _format_conflicts(parses[name].deps, parses[other].deps, forms, foreign)
                raise InputError(
                    f"{name} and {other} use different label schemes: {examples}. {remedy}"
                )


def _format_conflicts(deps: Column, other_deps: Column, forms: Column, foreign: set[str]) -> str:
    """List the most frequent label pairs that start with a `foreign` label, each with a word."""
    pairs = list(zip(deps.strings(), other_deps.strings(), strict=True))
    rows = [i for i, (label, _) in enumerate(pairs) if strip_subtype(label).casefold() in foreign]
    conflicts = Counter(pairs[i] for i in rows).most_common(4)
    examples = {pairs[i]: forms.values[forms.ids[i]] for i in reversed(rows)}
    return ", ".join(f"{a} against {b} ({examples[a, b]!r})" for (a, b), _ in conflicts)
