"""Typed, nested settings: overriding them by dotted name, and storing them as plain JSON.

Flags, sweep grids and stored configs all pass through `_convert`, so they are checked alike.
"""

import dataclasses
import typing
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

import msgspec

from jaxcast.errors import JaxcastError, unknown_name

Count = Annotated[int, msgspec.Meta(ge=1)]
Natural = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
NonNegative = Annotated[float, msgspec.Meta(ge=0)]
Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]

Settings = TypeVar("Settings")
Value = TypeVar("Value")

_FLAX_FIELDS = ("parent", "name")
_IF_ABSENT = "if_absent"


def added(default: Value, *, before: Any = dataclasses.MISSING) -> Value:
    """A field that released settings lack. It is left out of storage when it acts as they did.

    Older runs therefore open as they were made, and keep their keys.

    Args:
        default: The value in new settings.
        before: The value that gives the earlier behaviour, if that is not the default.
    """
    if_absent = default if before is dataclasses.MISSING else before
    return dataclasses.field(default=default, metadata={_IF_ABSENT: if_absent})


def _values_if_absent(cls: Any) -> dict[str, Any]:
    marked = [field for field in dataclasses.fields(cls) if _IF_ABSENT in field.metadata]
    return {field.name: field.metadata[_IF_ABSENT] for field in marked}


def fields(settings: Any) -> dict[str, Any]:
    """The values of a settings object's own fields, by name."""
    skipped = _FLAX_FIELDS if hasattr(settings, "scope") else ()
    names = [field.name for field in dataclasses.fields(settings) if field.name not in skipped]
    return {name: getattr(settings, name) for name in names}


def flatten(settings: Any, prefix: str = "") -> dict[str, Any]:
    """Every leaf setting under its dotted name."""
    flat: dict[str, Any] = {}
    for name, value in fields(settings).items():
        nested = dataclasses.is_dataclass(value)
        flat |= flatten(value, f"{prefix}{name}.") if nested else {prefix + name: value}
    return flat


def override(settings: Settings, changes: Mapping[str, Any], prefix: str = "") -> Settings:
    """A copy with dotted names such as "train.max_epochs" changed. Text is parsed to its type."""
    values = fields(settings)
    nested: dict[str, dict[str, Any]] = {}
    for path, value in changes.items():
        name, _, rest = path.partition(".")
        if name not in values or (rest and not dataclasses.is_dataclass(values[name])):
            raise unknown_name("setting", prefix + path, flatten(settings, prefix))
        if rest:
            nested.setdefault(name, {})[rest] = value
        else:
            values[name] = _convert(type(settings), name, value, prefix)
    for name, inner in nested.items():
        values[name] = override(values[name], inner, f"{prefix}{name}.")
    return type(settings)(**values)


def checked(settings: Settings) -> Settings:
    """The same settings with every value checked against its declared type and range."""
    return override(settings, flatten(settings))


def describe(value: Any) -> str:
    """A settings object by its class and the fields that are not at their defaults."""
    if not dataclasses.is_dataclass(value):
        return str(value)
    value = _as_stored(value)
    defaults = {item.name: item.default for item in dataclasses.fields(value)}
    changed = {n: item for n, item in fields(value).items() if item not in (defaults[n], {})}
    listed = ", ".join(f"{name}={describe(item)}" for name, item in changed.items())
    return f"{type(value).__name__}({listed})"


def encode(value: Any) -> Any:
    """Plain JSON data. Settings objects record their class name under "type"."""
    if dataclasses.is_dataclass(value):
        value = _as_stored(value)
        encoded = {name: encode(item) for name, item in fields(value).items()}
        for name, implied in _values_if_absent(value).items():
            if getattr(value, name) == implied:
                del encoded[name]
        return {"type": _stored_name(type(value)), **encoded}
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    return value


def decode(data: Any, classes: Iterable[type]) -> Any:
    """Invert `encode`. Only the given classes are built, so stored data names no code to run."""
    if not (isinstance(data, dict) and "type" in data):
        return data
    table = {_stored_name(cls): cls for cls in classes}
    cls = table.get(data["type"])
    if cls is None:
        raise JaxcastError(
            f"{data['type']} is not part of jaxcast, and stored code is never run: name it again "
            "with --config FILE, or with model= in Python"
        )
    values = {name: decode(item, table.values()) for name, item in data.items() if name != "type"}
    values = {name: _convert(cls, name, value) for name, value in values.items()}
    return cls(**(_values_if_absent(cls) | values))


def classes_in(*values: Any) -> list[type]:
    """The classes of these settings objects and of those nested in them."""
    nested = [value for value in values if dataclasses.is_dataclass(value)]
    return [cls for one in nested for cls in (type(one), *classes_in(*fields(one).values()))]


def _as_stored(settings: Any) -> Any:
    """Settings that hold a function or an array say what stands for it."""
    return settings.as_stored() if hasattr(settings, "as_stored") else settings


def _stored_name(cls: type) -> str:
    """Marks users' classes, so that one named like ours is never loaded as ours."""
    return cls.__name__ if cls.__module__.startswith("jaxcast.") else f"custom {cls.__name__}"


def _plain(value: Any) -> Any:
    """Without NumPy's scalars, also among the values of a dictionary."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return value.item() if getattr(value, "shape", None) == () else value


def _convert(owner: type, name: str, value: Any, prefix: str = "") -> Any:
    if dataclasses.is_dataclass(value) or callable(value):
        return value
    value = _plain(value)
    declared = next(field.type for field in dataclasses.fields(owner) if field.name == name)
    if declared is Any:
        return value
    if isinstance(declared, str):
        declared = typing.get_type_hints(owner, include_extras=True)[name]
    try:
        if isinstance(value, str) and typing.get_origin(declared) in (tuple, dict):
            value = msgspec.json.decode(value)
        elif value in ("none", "None") and type(None) in typing.get_args(declared):
            value = None
        return msgspec.convert(value, declared, strict=False)
    except (msgspec.MsgspecError, TypeError) as error:
        choices = typing.get_args(declared) if typing.get_origin(declared) is typing.Literal else ()
        reason = f"choose from: {', '.join(map(str, choices))}" if choices else error
        raise JaxcastError(f"{prefix}{name} cannot be {value!r}; {reason}") from None
