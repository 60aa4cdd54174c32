"""Text in charts. Matplotlib takes milliseconds to lay out a line, and a page of many cards has thousands."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure as Canvas
from matplotlib.font_manager import findfont, get_font
from matplotlib.text import Text

FONT = "DejaVu Sans"  # Matplotlib brings it
BOLDER = 1.15  # times as wide


@cache
def _advance(character: str) -> float:
    """In ems. The browser has fonts for the scripts that ours lacks, and those are square."""
    font = get_font(findfont(FONT))
    font.set_size(100, 72)
    return font.load_char(ord(character)).linearHoriAdvance / 2**16 / 100 if font.get_char_index(ord(character)) else 1


def width(text: str, size: float) -> float:
    """In inches."""
    return sum(map(_advance, text)) * size / 72


def short(text: str, most: int = 56) -> str:
    """One line that XML can hold. The middle goes, as names differ at their ends."""
    text = "".join(c if c.isprintable() else "\ufffd" for c in " ".join(text.split()))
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


class _Line(Text):
    """On its baseline, and aligned by `width`."""

    def draw(self, renderer: RendererBase) -> None:
        text, font = self.get_text(), self.get_fontproperties()
        x, y = self.get_transform().transform(self.get_position())
        share = {"left": 0, "center": 0.5, "right": 1}[self.get_horizontalalignment()]
        x -= share * renderer.points_to_pixels(72 * width(text, font.get_size_in_points()))
        pen = renderer.new_gc()
        pen.set_foreground(self.get_color())
        renderer.draw_text(pen, x, renderer.get_canvas_width_height()[1] - y, text, font, 0, mtext=self)


def write(where: Axes | Canvas, x: float, y: float, text: str, **style: Any) -> None:
    if text:
        where.add_artist(_Line(x, y, text, **style))
