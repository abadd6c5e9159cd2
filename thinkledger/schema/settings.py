"""How a setting is declared. Its flag, its Python argument and its key in a plan all come from that one line.

    @dataclass(frozen=True, kw_only=True)
    class Limits(Settings):
        title = "Limits"
        max_tokens: float | None = setting(None, "Mean tokens for a query.", metavar="N", gt=0)

A field that holds another record of settings is a group, and users name its settings without a prefix.
`--help` imports these records, so a file that declares one imports nothing slow at its top.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields
from typing import Any, ClassVar, Self, get_origin

from thinkledger.schema.errors import ThinkledgerError, unknown_name

REQUIRED: Any = MISSING


def setting(
    default: Any,
    help: str,
    *,
    metavar: str | None = None,
    choices: Collection[str] = (),
    read: Callable[[Any], Any] | None = None,
    flag: str | None = None,
    in_plan: bool = True,
    **bounds: float,
) -> Any:
    """Declare a field of a `Settings` record.

    The field's type decides the kind of flag: a `bool` is a switch, a `tuple` is written `a,b`, and a `dict`
    is a repeatable `NAME=VALUE`. `read` turns what the user gave into the field's value, before its type is
    checked. `flag` is needed only where the flag is not named after the field. `in_plan=False` is for a
    setting that someone else's plan must not be able to set. `bounds` are pydantic's: `ge`, `gt`, `le`.
    """
    facts = {"help": help, "metavar": metavar, "choices": choices, "read": read, "flag": flag}
    metadata = {**facts, "in_plan": in_plan, **bounds}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A group of settings. Rules that join several of them go in `__post_init__`."""

    title: ClassVar[str] = "Options"
    """The group's heading in `--help`."""

    __pydantic_config__: ClassVar[Any] = {"allow_inf_nan": False, "coerce_numbers_to_str": True}

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Check what a user gave, by name. None means that a setting was not given."""
        declared = cls.declared()
        by_flag = {one.metadata["flag"]: name for name, one in declared.items() if one.metadata["flag"]}
        values = {by_flag.get(name, name): value for name, value in given.items() if value is not None}
        for name in values:
            if name not in declared:
                raise unknown_name("setting", name, declared)
        return cls._checked(values)

    @classmethod
    def declared(cls) -> dict[str, Field[Any]]:
        """Every setting by name, with those of the groups."""
        return {one.name: one for group in cls.groups() for one in group.own_settings()}

    @classmethod
    def own_settings(cls) -> list[Field[Any]]:
        return [one for one in fields(cls) if "help" in one.metadata]

    @classmethod
    def groups(cls) -> list[type["Settings"]]:
        """This record, and then the records that it holds."""
        return [cls, *(group for held in cls._held().values() for group in held.groups())]

    @classmethod
    def _held(cls) -> dict[str, type["Settings"]]:
        return {
            one.name: one.type
            for one in fields(cls)
            if isinstance(one.type, type) and issubclass(one.type, Settings)
        }

    @classmethod
    def _checked(cls, values: Mapping[str, Any]) -> Self:
        from pydantic import TypeAdapter, ValidationError

        own = {one.name: _read(one, values[one.name]) for one in cls.own_settings() if one.name in values}
        held = {name: group._checked(values) for name, group in cls._held().items()}
        try:
            return TypeAdapter(cls).validate_python(own | held)
        except ValidationError as error:
            fault = error.errors()[0]
            flag = flag_of(cls.declared()[str(fault["loc"][0])])
            if fault["type"] == "missing":
                raise ThinkledgerError(f"{flag} is missing. Pass it, or a --plan that sets it.") from None
            raise ThinkledgerError(f"{flag}: {fault['msg']}, and got {fault['input']!r:.80}.") from None


def flag_of(declared: Field[Any]) -> str:
    return "--" + str(declared.metadata["flag"] or declared.name).replace("_", "-")


def default_of(declared: Field[Any]) -> Any:
    return declared.default if declared.default_factory is MISSING else declared.default_factory()


def listed(value: object) -> tuple[str, ...]:
    """The distinct items of a list, or of text with commas."""
    parts = value if isinstance(value, list | tuple | range) else str(value).split(",")
    return tuple(dict.fromkeys(text for part in parts if (text := str(part).strip())))


def _read(declared: Field[Any], value: Any) -> Any:
    if read := declared.metadata["read"]:
        return read(value)
    if get_origin(declared.type) is tuple and isinstance(value, str):
        value = listed(value)
    if choices := declared.metadata["choices"]:
        for name in value if isinstance(value, list | tuple) else [value]:
            if str(name) not in choices:
                raise unknown_name(declared.name.replace("_", " "), str(name), choices)
    return value
