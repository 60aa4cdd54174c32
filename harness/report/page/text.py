"""Text in charts. Matplotlib takes milliseconds to lay out a line, and a page of many cards has thousands."""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure as Canvas
from matplotlib.font_manager import findfont, get_font
from matplotlib.text import Text
from matplotlib.transforms import IdentityTransform

FONT = "DejaVu Sans"  # Matplotlib brings it
BOLDER = 1.15  # times as wide


@cache
def _advance(character: str) -> float:
    """In ems. The browser has fonts for the scripts that ours lacks, and those are square."""
    font = get_font(findfont(FONT))
    font.set_size(100, 72)
    return font.load_char(ord(character)).linearHoriAdvance / 2**16 / 100 if font.get_char_index(ord(character)) else 1


@lru_cache(maxsize=10_000)
def width(text: str, size: float) -> float:
    """In inches."""
    return sum(map(_advance, text)) * size / 72


def short(text: str, most: int = 56) -> str:
    """One line that XML can hold. The middle goes, as names differ at their ends."""
    text = " ".join(text.split())
    text = text if text.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"


def fitted(text: str, room: float, size: float) -> str:
    return next(cut for most in range(100, 3, -2) if width(cut := short(text, most), size) <= room or most == 4)


def wrapped(text: str, room: float, size: float) -> Iterator[str]:
    line = ""
    for word in (fitted(word, room, size) for word in text.split()):
        if line and width(f"{line} {word}", size) > room:
            yield line
            line = ""
        line = f"{line} {word}".strip()
    if line:
        yield line


class _Texts(Text):
    """Many in one style, each on its baseline and aligned by `width`."""

    placed: list[tuple[float, float, str]]

    def draw(self, renderer: RendererBase) -> None:
        font, pen, top = self.get_fontproperties(), renderer.new_gc(), renderer.get_canvas_width_height()[1]
        pen.set_foreground(self.get_color())
        shift = {"left": 0, "center": 0.5, "right": 1}[self.get_horizontalalignment()] * self.figure.dpi
        where = self.get_transform().transform([(x, y) for x, y, _ in self.placed])
        # An SVG aligns by this anchor, and so in whichever font the browser has.
        anchor = Text(ha=self.get_horizontalalignment(), transform=IdentityTransform())
        for (x, y), (_, _, text) in zip(where, self.placed, strict=True):
            anchor.set_position((x, y))
            renderer.draw_text(pen, x - shift * width(text, font.get_size()), top - y, text, font, 0, mtext=anchor)


def write(where: Axes | Canvas, texts: Iterable[tuple[float, float, str]], **style: Any) -> None:
    """From (x, y, text)."""
    artist = _Texts(clip_on=False, **style)
    artist.placed = [(x, y, text) for x, y, text in texts if text]
    if artist.placed:
        where.add_artist(artist)
