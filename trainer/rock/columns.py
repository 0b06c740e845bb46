"""Which columns hold the rock's chainage and properties."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress

from edge_runtime.common.header import Header, Wanted, match_names
from edge_runtime.common.text import name_key
from edge_runtime.site.config import Site
from edge_runtime.site.rock_table import (
    END_WORDS,
    START_WORDS,
    USUAL_COLUMNS,
    read_class,
    rock_column,
)
from trainer.rock.labels import CLASS_TARGET

CLASS_INDICES = {"rmr": "RMR", "q": "Q"}
STAND_INS = {"point_load": "point-load index", "schmidt": "Schmidt rebound"}
LITHOLOGY = "lithology"
_MEAN, _LEAST, _MOST, _MAPPED, _EXPECTED = (
    re.compile(rf"(?i)(?<![a-z])(?:{words})\.?(?![a-z])|(?:{chinese})值?")
    for words, chinese in (
        ("mean|average|avg|ave|typical|mittel(?:wert)?|medi[oa]|moyenne", "平均|均值"),
        ("min(?:imum)?|lower", "最小"),
        ("max(?:imum)?|upper", "最大"),
        ("actual|as.?built|encountered|mapped|observed|angetroffene?", "实际(?:揭露|开挖)?|揭露"),
        ("design|predicted|expected|anticipated|tender|baseline|prognose", "原?设计|预测|投标"),
    )
)


def named_columns(site: Site) -> dict[str, str | None]:
    """By key: the name that site.toml gives, if it gives one."""
    rock = site.rock
    named = {key: getattr(rock, "from_" if key == "from" else key) for key in USUAL_COLUMNS}
    places = {key: named.pop(key) for key in ("chainage", "from", "to")}
    # A further target has first claim on its column.
    return (
        places
        | rock.targets
        | {key: name for key, name in named.items() if key not in rock.targets}
    )


def place_columns(site: Site) -> dict[str, Wanted]:
    return {key: rock_column(key, name) for key, name in list(named_columns(site).items())[:3]}


def property_columns(site: Site) -> dict[str, Wanted]:
    """All that a rock table can say of a place."""
    return {key: rock_column(key, name) for key, name in list(named_columns(site).items())[3:]}


def target_columns(site: Site) -> dict[str, Wanted]:
    """Those that a machine's log can hold. There, a column Q is likelier to be a flow."""
    named = named_columns(site)
    return {key: one for key, one in property_columns(site).items() if key != "q" or named[key]}


def keys_for(targets: Collection[str]) -> set[str]:
    """The columns from which these targets can be had."""
    sources = {CLASS_TARGET: [*CLASS_INDICES, LITHOLOGY], "ucs_mpa": [*STAND_INS]}
    return {key for target in targets for key in (target, *sources.get(target, ()))}


def columns_in(
    header: Header, wanted: Mapping[str, Wanted], is_tender: bool
) -> dict[str, list[int]]:
    """By key: its column, the two that hold the ends of its range, or none if that is in doubt.

    Where one name stands over several columns, the row below tells which is which. One table
    may have the ground that was expected beside that which was mapped.
    """
    own, titles = tuple(wanted.values()), header.titles

    def places(word: re.Pattern[str], sought: tuple[Wanted, ...] = own) -> tuple[int | None, ...]:
        """Of the columns that are named for this figure of what is sought."""
        bare = (word.sub("", re.sub(r"\.\d+$", "", name)) for name in header.names)
        names = (name * bool(word.search(title)) for name, title in zip(bare, titles, strict=True))
        return match_names(tuple(names), sought)

    found = {}
    by_name, by_title = (match_names(names, own) for names in (header.names, titles))
    ways = zip(by_name, by_title, places(_MEAN), places(_LEAST), places(_MOST), strict=True)
    for key, (named, titled, mean, least, most) in zip(wanted, ways, strict=True):
        is_repeated = named is not None and f"{header.names[named]}.1" in header.names
        for columns in [[named], [titled], [mean], [least, most], []][2 * is_repeated :]:
            if None not in columns and (columns or is_repeated):
                found[key] = [column for column in columns if column is not None]
                break
    usual = tuple(rock_column(key, None) for key in wanted) if is_tender else own
    ours = zip(wanted, places(_EXPECTED if is_tender else _MAPPED, usual), strict=True)
    marked = {key: [column] for key, column in ours if column is not None}
    if marked.keys() & (sources := keys_for([CLASS_TARGET])) - {LITHOLOGY} and is_tender:
        found = {key: columns for key, columns in found.items() if key not in sources}
    found |= marked
    if found.keys() >= {"from", "to"} and found.get("chainage") == []:
        del found["chainage"]  # it stands over those two
    return found


def is_bare(heading: str) -> bool:
    """It names an end, and not what it is the end of."""
    return _first_words(heading) in map(name_key, (*START_WORDS, *END_WORDS))


def is_vague(heading: str) -> bool:
    """Beside a chainage, a bare "start" may well be a date, a ring or a depth in a hole."""
    return is_bare(heading) and _first_words(heading) not in ("from", "to", "von", "bis")


def _first_words(heading: str) -> str:
    return name_key(re.sub(r"[(\[（].*|[/_]m$", "", heading))


def class_heading(name: str) -> str:
    return re.sub(r"^\W*%\W*|[\W_]*%\W*$|[\s_]*[(（\[/]m\W*$", "", name)


def class_columns(header: Header, site: Site) -> list[int]:
    """Where a tender has a column for each class, with its share of each stretch."""
    found = []
    for column, name in enumerate(header.names):
        with suppress(ValueError):
            read_class(class_heading(name), site.rock.classes)
            found += [column] * (not name.isdigit())
    return found if len(found) > 1 else []
