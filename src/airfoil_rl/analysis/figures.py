"""The look that all figures share, and the mark that says where their data came from."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import matplotlib.style
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from airfoil_rl.task.channels import Actuator, Channels, Signal

Channel = TypeVar("Channel", Signal, Actuator)

WIDTH_IN = 9.5
INK, MUTED, WARNING, GOOD = "#1f2933", "#7b8794", "#b3400a", "#2f9e6b"
# Okabe and Ito's colours come first, since colour-blind readers can tell them apart.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255"),
    *("#999933", "#44aa99", "#661100", "#aa4499", "#117733", "#6699cc", "#ee3377", "#555555"),
    *("#000000", "#ff9d9a", "#8cd17d", "#b07d56"),
)
_FONT = "DejaVu Sans"
_MARK_IN = 0.28
_STYLE = {
    "font.family": _FONT,
    "font.size": 9,
    "text.parse_math": False,
    "text.color": INK,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e9edf1",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    # Journals refuse Type 3 fonts. Embedding a face takes 0.1 s, so the figures use only one.
    "pdf.fonttype": 42,
    "svg.hashsalt": "airfoil-rl",
}


@contextmanager
def house_style() -> Iterator[None]:
    """Draw and save within this. It also works as a decorator."""
    with matplotlib.style.context(_STYLE, after_reset=True):
        yield


def new_figure(title: str, height_in: float, simulated: Iterable[bool]) -> Figure:
    """A figure with its title and origin on top; `simulated` has one entry per series."""
    figure = Figure(figsize=(WIDTH_IN, height_in + _MARK_IN))
    figure.set_layout_engine("constrained", rect=(0, 0, 1, height_in / (height_in + _MARK_IN)))
    top = 1 - 0.07 / (height_in + _MARK_IN)
    mark = origin(simulated)
    colour = MUTED if mark == "MEASURED" else WARNING
    figure.text(0.006, top, title, va="top", size=11)
    tag = {"boxstyle": "round,pad=0.25", "facecolor": colour, "linewidth": 0}
    figure.text(0.992, top, mark, va="top", ha="right", color="white", bbox=tag)
    return figure


def origin(simulated: Iterable[bool]) -> str:
    kinds = set(simulated)
    return "PARTLY SIMULATED" if len(kinds) > 1 else "SIMULATED" if True in kinds else "MEASURED"


def add_legend(figure: Figure, all_axes: Sequence[Axes]) -> None:
    """One legend below the plots, which grows the figure rather than squeezing them."""
    entries: dict[str, Any] = {}
    for axes in all_axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    columns = max(1, min(5, 125 // (max(map(len, entries), default=0) + 8)))
    figure.set_figheight(figure.get_figheight() + 0.19 * -(-len(entries) // columns))
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns)


@house_style()
def image_bytes(figure: Figure, file_format: str = "png") -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=file_format, dpi=150)
    return image.getvalue()


def drawn_channels(channels: Channels) -> Channels:
    """For labels: a channel whose name the font lacks goes by its number, such as "signal 3"."""

    def drawn(listed: Sequence[Channel], kind: str) -> tuple[Channel, ...]:
        return tuple(
            each.model_copy(
                update={
                    "name": each.name if can_draw(each.name) else f"{kind} {number}",
                    "unit": each.unit if can_draw(each.unit) else "1",
                }
            )
            for number, each in enumerate(listed, 1)
        )

    return Channels.model_construct(
        signals=drawn(channels.signals, "signal"), actuators=drawn(channels.actuators, "actuator")
    )


def can_draw(text: str) -> bool:
    """Whether the figures' font shows this text as it should read."""
    # Scripts from Hebrew on need shaping, or are missing from the font.
    return all(
        letter.isprintable() and ord(letter) in _glyphs() and not 0x590 <= ord(letter) < 0x1D00
        for letter in text
    )


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont(_FONT)).get_charmap())
