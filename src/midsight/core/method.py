"""Scorers and fixes as text: `name:option=value:option=value`. Each is a frozen dataclass."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, Union, get_args, get_origin, get_type_hints

from midsight.core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Method:
    name: ClassVar[str]

    def options(self) -> str:
        """The options that differ from their defaults, each as `:name=value`."""
        return "".join(
            f":{field.name}={_write(getattr(self, field.name))}"
            for field in fields(self)
            if getattr(self, field.name) != field.default
        )

    def __str__(self) -> str:
        return self.name + self.options()


def registered(package: str, *places: str) -> dict[str, Any]:
    """The classes at `module:Class` in `package`, by their names."""
    kinds = (resolve_name(f"{package}.{place}") for place in places)
    return {kind.name: kind for kind in kinds}


def parse[M: Method](
    text: str, registry: Mapping[str, type[M]], kind: str
) -> tuple[type[M], dict[str, Any]]:
    """The class that `text` names, and its options as written."""
    name, *written = (part.strip() for part in text.split(":"))
    if name.lower() not in registry:
        raise InputError(f"Unknown {kind} {name!r}. Choose from {', '.join(registry)}.")
    options = {}
    for option in written:
        key, equals, value = option.partition("=")
        if not equals:
            raise InputError(f"Write the option {option!r} of {name} as name=value.")
        options[key.strip().replace("-", "_")] = value.strip()
    return registry[name.lower()], options


def option_names(method: type[Method] | Method) -> set[str]:
    return {field.name for field in fields(method)}


def typed(method: type[Method], options: Mapping[str, Any]) -> dict[str, Any]:
    """`options`, each converted to the type of the field that it sets."""
    hints, known = get_type_hints(method), option_names(method)
    result = {}
    for key, value in options.items():
        if key not in known:
            raise InputError(
                f"{method.name} has no option {key!r}. It has {', '.join(sorted(known)) or 'none'}."
            )
        try:
            result[key] = _convert(value, hints[key])
        except (TypeError, ValueError) as error:
            raise InputError(f"The option {key} of {method.name} is wrong: {error}.") from None
    return result


def _convert(value: Any, hint: Any) -> Any:
    if get_origin(hint) in (Union, UnionType):
        if value is None:
            return None
        hint = next(kind for kind in get_args(hint) if kind is not NoneType)
    if get_origin(hint) is Literal and value not in get_args(hint):
        raise ValueError(f"{value!r} is not one of {', '.join(get_args(hint))}")
    if get_origin(hint) is tuple:
        return _read_ranges(value) if isinstance(value, str) else tuple(map(int, value))
    if hint is float and not math.isfinite(float(value)):
        raise ValueError(f"{value} is not a finite number")
    return hint(value) if hint in (int, float, str) else value


def _read_ranges(text: str) -> tuple[int, ...]:
    """`2-4/9` is 2, 3, 4 and 9."""
    numbers: list[int] = []
    for part in text.split("/"):
        first, _, last = part.partition("-")
        if not int(first) <= int(last or first) < 10_000:
            raise ValueError(f"{part!r} is not a range such as 16-31")
        numbers += range(int(first), int(last or first) + 1)
    return tuple(numbers)


def _write(value: Any) -> str:
    if isinstance(value, tuple):
        if len(value) > 1 and value == tuple(range(value[0], value[-1] + 1)):
            return f"{value[0]}-{value[-1]}"
        return "/".join(map(str, value))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
