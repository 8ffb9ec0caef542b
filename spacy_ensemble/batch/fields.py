"""The user's fields of a JSON Lines record or a `Doc`, copied to the output without loss."""

import json
from collections.abc import Mapping, Set
from decimal import Decimal
from typing import Any

import srsly
from spacy.tokens import Doc

from ..errors import InputError
from ..formats.texts import Fields

FIELDS_KEY = "fields"
"""The key of `doc.user_data` under which a DocBin stores the fields."""
_WORD_KEYS = frozenset(
    "id text lemma upos xpos feats head dep enhanced_deps head_confidence dep_confidence".split()
)


def encode_json(value: Any) -> str:
    """Return `value` as JSON, with non-ASCII characters unescaped."""
    return json.dumps(value, ensure_ascii=False)


def format_id(value: str) -> str:
    """Return the JSON source text `value` as an identifier on one line. `null` gives ""."""
    identifier = json.loads(value) if value.startswith('"') else "" if value == "null" else value
    return " ".join(identifier.split())


def decode_for_docbin(fields: Fields, location: str) -> dict[str, Any]:
    """Return the values of `fields`, or raise `InputError` if a DocBin cannot store one exactly."""
    values = {}
    for key, source in fields.items():
        try:
            values[key] = json.loads(source, parse_int=_parse_int64, parse_float=_parse_float64)
            srsly.msgpack_dumps({FIELDS_KEY: {key: values[key]}})
        except ValueError as error:
            raise InputError(
                f"{location}: a DocBin cannot store the field {key!r} ({error}); make the value a "
                f"string, or write JSON Lines"
            ) from None
    return values


def _parse_int64(literal: str) -> int:
    if not -(2**63) <= (value := int(literal)) < 2**64:
        raise ValueError(f"{literal[:40]} does not fit a 64-bit integer")
    return value


def _parse_float64(literal: str) -> float:
    value = float(literal)
    try:
        is_exact = Decimal(literal) in (Decimal(repr(value)), Decimal(f"{value:.17g}"), value)
    except ArithmeticError:
        is_exact = False
    if not is_exact:
        raise ValueError(f"{literal[:40]} exceeds the range or precision of a 64-bit float")
    return value


def get_stored_fields(doc: Doc) -> dict[str, Any] | None:
    """Return `doc.user_data["fields"]` if it can be the other members of a JSON Lines record."""
    fields = doc.user_data.get(FIELDS_KEY)
    is_record = isinstance(fields, dict) and all(isinstance(key, str) for key in fields)
    return fields if is_record and "text" not in fields else None  # type: ignore[operator]


def encode_user_data(doc: Doc, location: str) -> Fields:
    """Return all of `doc.user_data` but this package's records as fields.

    Extension values have the layout of `Doc.to_json`. Other entries are under `user_data`.
    """
    stored_fields = get_stored_fields(doc)
    values: dict[str, Any] = {}
    for key, value in doc.user_data.items():
        match key:
            case ("._.", _, _, _) if str(key[1]).startswith("ensemble_"):
                pass
            case ("._.", name, None, None):
                values.setdefault("_", {})[name] = value
            case ("._.", name, start, None):
                entries = values.setdefault("underscore_token", {}).setdefault(name, [])
                entries.append({"start": start, "value": value})
            case ("._.", name, start, end):
                entries = values.setdefault("underscore_span", {}).setdefault(name, [])
                entries.append({"start": start, "end": end, "value": value})
            case _ if key != FIELDS_KEY or stored_fields is None:
                values.setdefault("user_data", {})[key] = value
    for key in values.keys() & (stored_fields or {}).keys():
        raise _build_collision_error(key, location)
    values = (stored_fields or {}) | values
    for key, value in values.items():
        if cause := _find_non_json(value):
            raise InputError(
                f"{location}: JSON cannot store {cause} in the Doc's user_data (output field "
                f"{key!r}); remove it, or write a DocBin"
            )
    return {key: encode_json(value) for key, value in values.items()}


def _find_non_json(value: Any) -> str | None:
    """Describe the first key or value within `value` that JSON would alter or reject."""
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                return f"the non-string key {key!r}"
        value = list(value.values())
    if isinstance(value, list | tuple):
        return next(filter(None, map(_find_non_json, value)), None)
    is_scalar = value is None or isinstance(value, str | int | float)
    return None if is_scalar else f"a value of type {type(value).__name__}"


def remove_superseded(fields: Fields, json_doc: Mapping[str, Any], location: str) -> Fields:
    """Return `fields` without the keys of `json_doc`, the output's members.

    A field is dropped if it equals the new value, or if it is this package's earlier parse. For any
    other field with such a key, `InputError` is raised, with `location` in its message.
    """
    previous = {key: json.loads(fields[key]) for key in fields if key in json_doc}
    is_previous_parse = _is_previous_parse(previous, json_doc)
    for key, value in previous.items():
        if value != json_doc[key] and not (is_previous_parse and key in ("tokens", "sents")):
            raise _build_collision_error(key, location)
    return {key: source for key, source in fields.items() if key not in json_doc}


def _is_previous_parse(previous: Mapping[str, Any], json_doc: Mapping[str, Any]) -> bool:
    """Return whether the `tokens` and `sents` of `previous` have only keys that `json_doc` has."""
    tokens = previous.get("tokens")
    token_keys = {key for token in json_doc["tokens"][:1] for key in token}
    return (
        bool(tokens)
        and _has_only_keys(tokens, token_keys)
        and all(_has_only_keys(token.get("words"), _WORD_KEYS) for token in tokens or ())
        and _has_only_keys(previous.get("sents", []), {"start", "end"})
    )


def _has_only_keys(objects: Any, keys: Set[str]) -> bool:
    return isinstance(objects, list) and all(
        isinstance(entry, dict) and entry.keys() <= keys for entry in objects
    )


def _build_collision_error(key: str, location: str) -> InputError:
    return InputError(
        f"{location}: the output has a field {key!r}, which would overwrite the data in the "
        f"input's field {key!r}; rename that field"
    )
