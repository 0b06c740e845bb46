"""What the charts share: their look, and their way into the page as SVG.

Text stays text in the SVG and takes the page's fonts, so the reader's browser draws any script.
"""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import jinja2
import numpy as np
from markupsafe import Markup
from matplotlib import style
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure

INK, MUTED, LINE, BAND = "#1b232c", "#66717d", "#1f5f99", "#c5d9ec"
SAMPLE = "#c2410c"
PAGE_WIDTH_IN = 7.2
# Darker is worse, so the classes can be told apart on a monochrome printer too.
CLASS_COLOURS = {"I": "#e3f0d8", "II": "#b4d8a4", "III": "#e0b040", "IV": "#cc5a26", "V": "#6d1220"}
# Cool colours, so that a group or a rock type is not taken for a class.
COOL_COLOURS = (
    "#7cc4ee", "#0b4f8a", "#d98cc0", "#0f8f8a", "#5b2a86",
    "#a0a6ad", "#3f74f0", "#b9a8f0", "#a81f78", "#000000",
)  # fmt: skip

_SPARE_DIGITS = re.compile(r"(?<=\.\d\d)\d+")
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tbm-edge",  # the same results give the same file
    "text.parse_math": False,  # a name may hold dollar signs
    "font.size": 8,
    "text.color": INK,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titlepad": 4,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e2e6ea",
    "grid.linewidth": 0.5,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
}


def class_colours(classes: Sequence[str]) -> dict[str, str]:
    """`classes` run from best to poorest. A site's own are spread over the standard colours."""
    if set(classes) <= CLASS_COLOURS.keys():
        return {name: CLASS_COLOURS[name] for name in classes}
    ramp = LinearSegmentedColormap.from_list("classes", list(CLASS_COLOURS.values()))
    places = np.linspace(0 if len(classes) > 4 else 0.25, 1, len(classes))
    return {name: to_hex(ramp(place)) for name, place in zip(classes, places, strict=True)}


def group_colour(letter: str) -> str:
    return COOL_COLOURS[(ord(letter[0]) - ord("A")) % len(COOL_COLOURS)]


@contextmanager
def report_style() -> Iterator[None]:
    with style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        # matplotlib's font only measures the text here; it need not hold every glyph.
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        yield


def inline_svg(figure: Figure, description: str) -> Markup:
    text = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(text, format="svg", metadata=no_metadata)
    _, _, drawing = text.getvalue().partition("<svg")
    # Groups are numbered anew in each figure, and ids in one page must not repeat.
    drawing = re.sub(r'<g id="[\w.]+"', "<g", drawing.partition(">")[2])
    # Two decimals, in tags only, save a third of the size.
    drawing = re.sub(r"<[^<>]*>", lambda tag: _SPARE_DIGITS.sub("", tag[0]), drawing)
    width, height = 72 * figure.get_size_inches()
    opening = Markup('<svg viewBox="0 0 {:g} {:g}" role="img" aria-label="{}">')
    return opening.format(width, height, description) + Markup(drawing)


def page_templates(package: str) -> jinja2.Environment:
    """The package's own `templates` folder. Whatever is put into a page is escaped."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
