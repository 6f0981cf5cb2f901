"""What a `.histocase` file holds. It is a zip file of `case.json` and, if asked for, `slides/FINGERPRINT/...`."""

from __future__ import annotations

import json
import re
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any, Self

from pydantic import Field, JsonValue

from napari_histo_anomaly.address import Address
from napari_histo_anomaly.case import CaseRecord
from napari_histo_anomaly.case.opinions.records import Opinion, Reading, Settlement
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.readings.kinds import DECIDED, SCANNED, SHARED, subject_of
from napari_histo_anomaly.review.store.entries import Entry
from napari_histo_anomaly.review.store.records import Record

CASE_SUFFIX = ".histocase"
CONTENTS = "case.json"
FORMAT_VERSION = 1
MAX_READINGS = 200
KINDS = {each.kind: each for each in (*SHARED, *SCANNED, *DECIDED)}

_UNSAFE_IN_NAME = re.compile(
    r'[\x00-\x1f\ud800-\udfff<>:"/\\|?*]|[. ]$|^$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I
)
# A model's card and a slide's settings may name folders of the computer that they come from.
_OF_ONE_COMPUTER: dict[str, JsonValue] = {"models": {}, "recipe": {}, "data": "", "origin": "", "starting_weights": ""}


class Contents(Record):
    """A case, its slides' records and its readings. Each slide's path is only its file's name."""

    format_version: int = FORMAT_VERSION
    case: CaseRecord
    slides: dict[str, dict[str, dict[str, JsonValue]]]
    """Each slide's records: by its fingerprint, then their kind, then their key."""
    own: Opinion
    readings: tuple[Reading, ...] = Field(max_length=MAX_READINGS)
    """Those that have ended, and any that the sender asks for."""
    settlements: dict[str, Settlement]

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read contents, and drop all that points into a computer's folders, whoever has written them."""
        fields = json.loads(text, object_hook=_without_folders)
        if fields["format_version"] > FORMAT_VERSION:
            raise DataError("This case comes from a newer release. Upgrade napari-histo-anomaly to open it.")
        return cls.model_validate_json(json.dumps(fields))

    @property
    def request(self) -> Reading | None:
        """The second reading that the sender asks for, if any."""
        return next((each for each in self.readings if not each.opinion), None)

    @cached_property
    def records(self) -> dict[str, dict[Entry, Record]]:
        """Each slide's records, by its fingerprint."""
        return {
            fingerprint: {
                Entry(subject_of(fingerprint, KINDS[kind]), kind, key): KINDS[kind].model_validate_json(
                    json.dumps(body)
                )
                for kind, bodies in kinds.items()
                for key, body in bodies.items()
            }
            for fingerprint, kinds in self.slides.items()
        }


def is_case_file(path: Address) -> bool:
    return isinstance(path, Path) and path.suffix.lower() == CASE_SUFFIX


def safe_name(name: str) -> str:
    """Make a name one that every system takes for a plain file inside a folder."""
    return _UNSAFE_IN_NAME.sub("_", name)


def _without_folders(fields: dict[str, Any]) -> dict[str, Any]:
    """Cut a path in a JSON object down to its file's name, and empty the fields that may name folders."""
    if "path" in fields:
        fields["path"] = safe_name(PureWindowsPath(fields["path"]).name)
    return fields | {name: empty for name, empty in _OF_ONE_COMPUTER.items() if name in fields}
