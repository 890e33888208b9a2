"""The base class of every group of settings."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from wellscope.errors import SettingsError, suggest_name


class BaseSettings(BaseModel):
    """A frozen group of settings that refuses unknown keys. An attribute's docstring is its help text."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any], *, prefix: str = "", base: Self | None = None) -> Self:
        """Return `base`, or the defaults, overridden by `values`.

        Keys may be nested or dotted, to any depth. The value `None` restores a setting's default, or removes a named
        entry such as a gate. `prefix` is prepended to the key in the message of a `SettingsError`.

        >>> class Limits(BaseSettings):
        ...     low: int = 0
        >>> class Example(BaseSettings):
        ...     limits: dict[str, Limits] = {}
        >>> settings = Example.from_mapping({"limits.area.low": 5})
        >>> settings.limits["area"].low, Example.from_mapping({"limits.area.low": None}, base=settings).limits
        (5, {'area': Limits(low=0)})
        """
        merged = base.model_dump(exclude_unset=True) if base else {}
        for key, value in flatten_keys(values):
            _assign_value(cls, merged, key, value)
        try:
            return cls.model_validate(merged)
        except ValidationError as error:
            details = error.errors()[0]
            path = [part for part in details["loc"] if isinstance(part, str) and part.isidentifier()]
            key = ".".join(path)
            full_key = f"{prefix}.{key}".strip(".")
            if details["type"] == "extra_forbidden":
                leaf_key, _ = next(flatten_keys({key: details["input"]}))
                entry_name = path[1] if len(path) > 2 else "NAME"
                suggestion = suggest_name(leaf_key, cls.list_keys(entry_name))
                raise SettingsError(f"There is no setting '{full_key}'. {suggestion}") from None
            reason = str(details.get("ctx", {}).get("error") or f"{details['msg']}.")
            raise SettingsError(f"{full_key} cannot be {details['input']!r}. {reason}") from None

    @classmethod
    def list_keys(cls, entry_name: str = "NAME") -> list[str]:
        """Return the dotted key of every setting. `entry_name` stands for the name of an entry, such as an object."""
        return [key for key, _ in iter_setting_fields(cls, entry_name=entry_name)]


def iter_setting_fields(
    group: type[BaseSettings], prefix: str = "", entry_name: str = "NAME"
) -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and the pydantic field of every setting in `group` and in the groups within it."""
    for name, field in group.model_fields.items():
        if isinstance(field.default, BaseSettings):
            yield from iter_setting_fields(type(field.default), f"{prefix}{name}.", entry_name)
        elif entry_type := _get_entry_type(field.annotation):
            yield from iter_setting_fields(entry_type, f"{prefix}{name}.{entry_name}.", entry_name)
        else:
            yield prefix + name, field


def flatten_keys(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the leaves of nested mappings under dotted keys. An empty mapping is a leaf.

    >>> list(flatten_keys({"hits": {"fdr": 0.1}, "gates": {}}))
    [('hits.fdr', 0.1), ('gates', {})]
    """
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from ((f"{key}.{inner_key}", leaf) for inner_key, leaf in flatten_keys(value))
        else:
            yield key, value


def _get_entry_type(annotation: Any) -> type[BaseSettings] | None:
    """Return the type of the entries if `annotation` is a dict of named groups."""
    if get_origin(annotation) is not dict:
        return None
    entry_type = get_args(annotation)[1]
    return entry_type if isinstance(entry_type, type) and issubclass(entry_type, BaseSettings) else None


def _get_or_create_dict(target: dict[str, Any], key: str) -> dict[str, Any]:
    nested = dict(target[key]) if isinstance(target.get(key), dict) else {}
    target[key] = nested
    return nested


def _assign_value(group: type[BaseSettings], target: dict[str, Any], key: str, value: Any) -> None:
    """Set the dotted `key` in `target`, a dump of `group`. The names of gates and wells may contain dots."""
    name, _, remainder = key.partition(".")
    field = group.model_fields.get(name)
    if not remainder:
        is_reset = value is None and field is not None
        target[name] = field.default if field and is_reset else value
        if isinstance(target[name], BaseSettings):
            target[name] = target[name].model_dump(exclude_unset=not is_reset)
        return
    nested = _get_or_create_dict(target, name)
    if field and isinstance(field.default, BaseSettings):
        _assign_value(type(field.default), nested, remainder, value)
        return
    entry_type = _get_entry_type(field.annotation) if field else None
    entry_name, _, entry_key = remainder.partition(".")
    if entry_type and entry_key:
        _assign_value(entry_type, _get_or_create_dict(nested, entry_name), entry_key, value)
    elif value is None:
        nested.pop(remainder, None)
    else:
        nested[remainder] = value


def _wrap_scalar(value: object) -> object:
    return (value,) if isinstance(value, str | int | float) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_wrap_scalar)]
"""One name or a list of them."""
