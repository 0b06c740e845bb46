"""Reads site.toml, and says on which line it is wrong."""

import re
import tomllib
import zoneinfo
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, inspect

from edge_runtime.common.errors import UserError
from edge_runtime.common.text import encoding_of, is_garbled, name_key, quoted
from edge_runtime.site.boring import Boring
from edge_runtime.site.endpoints import parse_listen, parse_plc_url
from edge_runtime.site.files import choose_from, nearest, read_text
from edge_runtime.site.log import Log
from edge_runtime.site.plc import Plc
from edge_runtime.site.registers import Addressing
from edge_runtime.site.rock import Rock
from edge_runtime.site.sections import Machine, Models, Panel, Screen, Section, StopCauses, Storage

SITE_FORMAT = 1

Key = tuple[str, ...]  # the section, then the key within it


class SiteFile(Section, frozen=True):
    machine: Machine
    plc: Plc | None = None
    sources: dict[str, Plc] = {}
    log: Log = Log()
    rock: Rock = Rock()
    boring: Boring = Boring()
    stops: StopCauses = StopCauses()
    screen: Screen = Screen()
    panel: Panel = Panel()
    models: Models = Models()
    storage: Storage = Storage()
    format: Annotated[int, Meta(ge=1)] = SITE_FORMAT

    @property
    def all_sources(self) -> dict[str, Plc]:
        """By the name that a channel gives it, which is "" for [plc]."""
        return {"": self.plc, **self.sources} if self.plc else {}


class _KeyFault(Exception):
    def __init__(self, key: Key, text: str) -> None:
        super().__init__(text)
        self.key = key


def site_file_at(path: Path) -> Path:
    return path / "site.toml" if path.is_dir() else path


def read_site_file(path: Path) -> SiteFile:
    text = read_text(path, "Give the site's folder with --site, or draft one: tbm-trainer init.")
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(_syntax_message(path, text, str(error))) from None
    try:
        if isinstance(version := document.get("format"), int) and version > SITE_FORMAT:
            raise _KeyFault(("format",), "this file is from a newer release. Upgrade tbm-edge")
        file: SiteFile = _section(document, SiteFile, ())
        _check_name(file.machine.name, path)
        _check_texts(file)
        _check_sources(file, document)
    except _KeyFault as fault:
        raise UserError(f"{path}, line {_line_of(text, fault.key)}: {fault}.") from None
    return file


def _syntax_message(path: Path, text: str, error: str) -> str:
    lines = text.rstrip("\n").split("\n")
    found = re.search(r"at line (\d+)", error)
    number = min(int(found[1]), len(lines)) if found else len(lines)
    line = lines[number - 1]
    if re.search("[“”‘’＝，\xa0\u3000]", line):
        remedy = 'Retype the line with plain quotes, signs and spaces, as in name = "TBM 1"'
    elif "\\" in line:
        remedy = "Write a Windows path with / or between single quotes"
    elif "twice" in error or "overwrite" in error:
        remedy = "It stands in the file twice: keep one"
    else:
        remedy = "Write key = value, with text in quotes and numbers as 7.9, with no unit"
    return f"{path}, line {number}: {error.split(' (at ')[0]}. {remedy}."


def _line_of(text: str, key: Key) -> int:
    """The line that sets `key`, or else the one that opens its section."""
    section: Key = ()
    best = (0, -1)
    for number, line in enumerate(text.split("\n"), start=1):
        if not (match := re.match(r"\s*+(?:\[([^\]]+)\]|([^#=]+)=)", line)):
            continue
        names = tuple(name.strip(" \t\"'[") for name in (match[1] or match[2]).split("."))
        section, here = (names, names) if match[1] else (section, section + names)
        if key[: len(here)] == here:
            best = max(best, (len(here), -number))
    return -best[1]


def _section(table: Any, struct: type[msgspec.Struct], at: Key) -> Any:
    if not isinstance(table, dict):
        name = ".".join(at)
        raise _KeyFault(at, f"{name} is a section. Write [{name}] on a line above its keys")
    fields = {field.encode_name: field for field in msgspec.structs.fields(struct)}
    for name in table:
        if name not in fields:
            raise _KeyFault((*at, name), _unknown_key(at, name, list(fields)))
    values = {}
    for name, field in fields.items():
        key = (*at, name)
        if name in table:
            values[field.name] = _value(table[name], field.type, key)
        elif field.required:
            wanted = _expectation(_kind(field.type))
            raise _KeyFault(at, f"{'.'.join(key)} is missing. Add it: it must be {wanted}")
    try:
        return struct(**values)
    except ValueError as error:  # it begins with the key at fault
        raise _KeyFault((*at, str(error).split()[0]), f"{'.'.join(at)}.{error}") from None


def _value(value: Any, annotation: Any, key: Key) -> Any:
    kind = _kind(annotation)
    if isinstance(kind, inspect.StructType):
        return _section(value, kind.cls, key)
    if isinstance(kind, inspect.VarTupleType) and isinstance(kind.item_type, inspect.StructType):
        if not (isinstance(value, list) and all(isinstance(one, dict) for one in value)):
            raise _KeyFault(key, f"{'.'.join(key)} must be a list of tables, as [{{ key = 1 }}]")
        return tuple(_section(one, kind.item_type.cls, key) for one in value)
    if isinstance(kind, inspect.DictType) and isinstance(kind.value_type, inspect.StructType):
        if not (isinstance(value, dict) and all(isinstance(one, dict) for one in value.values())):
            raise _KeyFault(key, f"each of the {key[0]} needs a name. Write [{key[0]}.NAME]")
        return {name: _section(value[name], kind.value_type.cls, (*key, name)) for name in value}
    if isinstance(kind, inspect.LiteralType) and isinstance(value, str):
        value = value.strip()
        value = next((v for v in kind.values if str(v).casefold() == value.casefold()), value)
    try:
        return msgspec.convert(value, annotation)
    except msgspec.ValidationError:
        text = f"{'.'.join(key)} is {value!r:.60}. It must be {_expectation(kind)}"
        raise _KeyFault(key, text) from None


def _kind(annotation: Any) -> inspect.Type:
    kind = inspect.type_info(annotation)
    if isinstance(kind, inspect.UnionType):  # TOML has no None
        return next(part for part in kind.types if not isinstance(part, inspect.NoneType))
    return kind


def _expectation(kind: inspect.Type) -> str:
    match kind:
        case inspect.LiteralType():
            return "one of " + ", ".join(f'"{value}"' for value in kind.values)
        case inspect.IntType() | inspect.FloatType():
            number = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
            bounds = {"above": kind.gt, "from": kind.ge, "up to": kind.le}
            limits = "".join(f" {word} {at:g}" for word, at in bounds.items() if at is not None)
            return f"{number}{limits}, with no quotes"
        case inspect.BoolType():
            return "true or false, with no quotes"
        case inspect.TupleType() | inspect.VarTupleType(item_type=inspect.FloatType()):
            return "a list of numbers in brackets, such as [0.4, 0.6]"
        case inspect.DictType(value_type=inspect.TupleType()):
            return "a table of ranges, such as { rqd = [0, 100] }"
        case inspect.DictType(value_type=inspect.FloatType() as number_kind):
            return f"a table such as {{ grippers = 14 }}, each {_expectation(number_kind)}"
        case inspect.VarTupleType():
            return 'a list of texts in brackets, such as ["a", "b"]'
        case inspect.DictType():
            return 'a table of texts, such as { name = "column" }'
        case inspect.StructType():
            keys = ", ".join(field.encode_name for field in kind.fields if field.required)
            return f"a section in brackets, with {keys}"
    return "some text in quotes"


def _unknown_key(at: Key, name: str, known: list[str]) -> str:
    text = f"{'.'.join((*at, name))} is not a known {'key' if at else 'section'}. "
    homes = {
        key.encode_name: section.name
        for section in msgspec.structs.fields(SiteFile)
        if isinstance(kind := _kind(section.type), inspect.StructType)
        for key in kind.fields
    }
    if name in homes:
        return text + f"Move it under [{homes[name]}]"
    return text + choose_from(name, known)


def _check_name(name: str, path: Path) -> None:
    """One word cannot tell Windows' code pages apart, so a reading that is no name is refused."""
    encoding = None if name.isascii() else encoding_of(path.read_bytes())
    if encoding is None or encoding.startswith("utf"):
        return
    # A Latin or Cyrillic name can pass for Chinese. Both have their capitals where cp1251 has.
    words = name.encode(encoding, "replace").decode("cp1251", "replace").split()
    is_a_word = any(len(w) > 2 and w.isalpha() and w.istitle() and not w.isascii() for w in words)
    if is_garbled(name) or re.search("[À-ÿ]{3}", name) or (encoding == "gb18030" and is_a_word):
        text = f"the name reads as {quoted(name)}, so the file's encoding is not clear"
        raise _KeyFault(("machine", "name"), f"{text}. Save it as UTF-8")


def _check_texts(file: SiteFile) -> None:
    checks: dict[Key, tuple[str | None, Callable[[str], object]]] = {
        ("machine", "time_zone"): (file.machine.time_zone, _check_time_zone),
        **{(*_key_of(name), "url"): (s.url, parse_plc_url) for name, s in file.all_sources.items()},
        ("log", "encoding"): (file.log.encoding, _check_encoding),
        ("screen", "listen"): (file.screen.listen, parse_listen),
        ("panel", "listen"): (file.panel.listen, lambda at: _check_panel(at, file.screen.listen)),
    }
    for key, (value, check) in checks.items():
        try:
            if value is not None:
                check(value)
        except ValueError as error:
            shown = re.sub(r"(?i)(?<=//).*(?=@)|(?<=[?&])pass.*", "…", str(value))  # no password
            raise _KeyFault(key, f"{'.'.join(key)} is {shown!r:.80}: {error}") from None


def _key_of(source: str) -> Key:
    return ("sources", source) if source else ("plc",)


def _check_sources(file: SiteFile, document: dict[str, Any]) -> None:
    if file.sources and not file.plc:
        text = "there is no [plc]. Give that name to the section of the source with the loads"
        raise _KeyFault(_key_of(next(iter(file.sources))), text)
    taken = {"", "plc"}
    for name in file.sources:
        if name_key(name) in taken:
            raise _KeyFault(_key_of(name), f"the name {name!r} is taken. Choose another")
        taken.add(name_key(name))
    ports: dict[str, str] = {}
    for name, source in file.all_sources.items():
        key, url = _key_of(name), parse_plc_url(source.url)
        section, keys = ".".join(key), document["sources"][name] if name else document["plc"]
        if source.scheme.addresses == "registers" and "addressing" not in keys:
            wanted = _expectation(_kind(Addressing))
            raise _KeyFault(key, f"{section}.addressing is missing. Add it: it must be {wanted}")
        if url.scheme.startswith("rtu") and source.device_id == 0:
            text = "is 0, which on a serial line is a broadcast that no device answers"
            remedy = "Give the device's own number, from 1 to 247"
            raise _KeyFault((*key, "device_id"), f"{section}.device_id {text}. {remedy}")
        if url.scheme == "rtu" and (user := ports.setdefault(url.host, section)) != section:
            text = f"[{user}] uses {url.host} too, and a serial port has one user. Use another"
            raise _KeyFault((*key, "url"), text)


def _check_time_zone(name: str) -> None:
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        # Only places are offered: Etc/GMT+8, the nearest to UTC+8, is 16 hours away from it.
        places = sorted(zone for zone in zoneinfo.available_timezones() if "GMT" not in zone)
        guess = None if re.search(r"\d", name) else nearest(name, places)
        remedy = f'Name one by its city, such as "{guess or "Asia/Shanghai"}"'
        raise ValueError(f"there is no such time zone. {remedy}") from None


def _check_encoding(name: str) -> None:
    try:
        b"    ".decode(name, "ignore")
    except (LookupError, ValueError):
        raise ValueError('there is no such encoding. Try "utf-8", "gbk" or "cp1252"') from None


def _check_panel(listen: str, screen_listen: str) -> None:
    (host, port), (screen_host, screen_port) = parse_listen(listen), parse_listen(screen_listen)
    if port == screen_port != 0 and (host == screen_host or "0.0.0.0" in (host, screen_host)):
        raise ValueError("the cab screen listens there. Choose another port")
