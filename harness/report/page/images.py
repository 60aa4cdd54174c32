"""The folder of a page's charts."""

import re
from collections.abc import Mapping
from pathlib import Path

from harness.files import save, writing
from harness.report.page.chart import SIGNATURE


def _ours(path: Path) -> bool:
    """By its name and its metadata, so that neither a user's picture nor a chart that they renamed is lost."""
    if not re.fullmatch(r"\d{2,}_[a-z0-9_]*\.(png|svg)", path.name) or not path.is_file():
        return False
    with path.open("rb") as file:
        return SIGNATURE.encode() in file.read(2048)


def save_images(folder: Path, images: Mapping[str, bytes]) -> None:
    """In place of an earlier report's."""
    for name, content in images.items():
        save(folder / name, content)
    with writing(folder):
        for path in list(folder.glob("*")):
            if path.name not in images and _ours(path):
                path.unlink()
