"""Parameter values: checking them against annotations, and writing them as JSON."""

import json
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints


def find_mismatch(value: Any, annotation: Any, name: str) -> str | None:
    """Says why `value` cannot be the parameter `name`, or returns None if it can."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    expected = annotation.__name__ if isinstance(annotation, type) else annotation
    wrong_type = f"{name} must be {expected}, not {value!r}"
    if origin in (Union, UnionType):
        return wrong_type if all(find_mismatch(value, option, name) for option in arguments) else None
    if origin is Literal:
        return None if value in arguments else wrong_type
    if annotation is not Any and not _is_instance(value, origin or annotation):
        return wrong_type
    if isinstance(value, str | int | float | NoneType):
        return None

    if _is_frozen_dataclass(value):
        hints = get_type_hints(type(value))
        parts = [(item, hints[key], f"{name}.{key}") for key, item in _field_values(value).items()]
    elif isinstance(value, dict) and all(isinstance(key, str) for key in value):
        parts = [(item, arguments[1] if arguments else Any, f"{name}[{key!r}]") for key, item in value.items()]
    elif isinstance(value, list | tuple):
        fixed_length = origin is tuple and ... not in arguments
        kinds = arguments if fixed_length else (arguments[:1] or (Any,)) * len(value)
        if len(kinds) != len(value):
            return wrong_type
        parts = [(item, kinds[index], f"{name}[{index}]") for index, item in enumerate(value)]
    else:
        return f"{name} must be a JSON value or a frozen dataclass, not {value!r}"
    return next(filter(None, (find_mismatch(*part) for part in parts)), None)


def to_plain(value: Any) -> Any:
    """Returns `value` as JSON data: dataclasses become dicts; paths, dates and the like become text."""
    return json.loads(json.dumps(value, default=lambda x: _field_values(x) if is_dataclass(x) else str(x)))


def to_exact_text(value: Any) -> str:
    """Returns text that tells parameter values apart, even equal fields in different dataclasses."""
    return json.dumps(value, default=lambda settings: [type(settings).__qualname__, _field_values(settings)])


def _is_instance(value: Any, kind: Any) -> bool:
    if isinstance(value, bool):
        return kind is bool
    if isinstance(value, str) and kind is Sequence:
        return False
    return isinstance(value, (int, float) if kind is float else kind)


def _is_frozen_dataclass(value: Any) -> bool:
    return is_dataclass(type(value)) and value.__dataclass_params__.frozen


def _field_values(settings: Any) -> dict[str, Any]:
    return {field.name: getattr(settings, field.name) for field in fields(settings)}
