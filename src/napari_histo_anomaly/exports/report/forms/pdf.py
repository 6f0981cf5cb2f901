"""The report as a PDF, which Typst sets from `page.typ`. It is PDF/A, so its fonts are inside it."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.resources import files
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import TYPE_CHECKING, Any

from napari_histo_anomaly.exports.report.document import Report
from napari_histo_anomaly.exports.report.forms.templating import template_data
from napari_histo_anomaly.storage import writing

if TYPE_CHECKING:
    import typst

_SPELT_OUT = "A code in the form [U+…] stands for a letter that no font on the issuing computer has."
_BOXES = b"LastResort"
"""The name of a font in macOS that has a box for every letter."""


def as_pdf(report: Report) -> bytes:
    """Render a report with this computer's fonts. A letter that none of them has is printed as its Unicode number."""
    with writing(Path(gettempdir())), TemporaryDirectory() as folder:
        typesetter = _Typesetter(Path(folder), int(report.at.timestamp()))
        data = json.dumps(template_data(report, typesetter.add_picture), ensure_ascii=False, default=str)
        printable = typesetter.printable(data)
        template = files(__package__).joinpath("page.typ").read_bytes()
        return typesetter.pdf(template, report=printable, footnote="" if printable == data else _SPELT_OUT)


class _Typesetter:
    """Typst, with the system's fonts and one folder of pictures. It can read no other file."""

    def __init__(self, folder: Path, timestamp: int) -> None:
        import typst

        self._folder, self._numbers = folder, count()
        self._refusal = typst.TypstError
        # A PDF/A may hold no letter that its fonts lack, so Typst refuses where it would otherwise draw a box.
        self._compile: Callable[..., Any] = partial(
            typst.compile, root=folder, font_paths=_fonts(), pdf_standards="a-2b", timestamp=timestamp
        )

    def add_picture(self, jpeg: bytes) -> str:
        """Save a picture, and return the name by which a template finds it."""
        path = self._folder / f"{next(self._numbers)}.jpg"
        path.write_bytes(jpeg)
        return path.name

    def pdf(self, template: bytes, **inputs: str) -> bytes:
        return self._compile({"main.typ": template}, sys_inputs=inputs)

    def printable(self, text: str) -> str:
        """Spell out each letter that no font has, and then each word whose letters and accents no font has together."""
        text = "".join(self._spelt_out(text))
        return " ".join(self._spelt_out(text.split(" ")))

    def _spelt_out(self, pieces: Sequence[str]) -> list[str]:
        refused = set(self._refused(sorted({piece for piece in pieces if not piece.isascii()})))
        return ["".join(map(_code, piece)) if piece in refused else piece for piece in pieces]

    def _refused(self, pieces: list[str]) -> list[str]:
        """Find what cannot be printed, by trying all of it and then each half."""
        with suppress(self._refusal):
            if _BOXES not in self.pdf(b"#sys.inputs.trial", trial=" ".join(pieces)):
                return []
        half = len(pieces) // 2
        return self._refused(pieces[:half]) + self._refused(pieces[half:]) if half else pieces


@cache
def _fonts() -> "typst.Fonts":
    """Find the installed fonts, which takes a while where there are thousands."""
    import typst

    return typst.Fonts()


def _code(letter: str) -> str:
    return letter if letter.isascii() else f"[U+{ord(letter):04X}]"
