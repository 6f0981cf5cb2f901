"""Takes back a statement about a case, and leaves whatever else has been stated since."""

from collections.abc import Mapping
from functools import partial

from napari_histo_anomaly.case.filing.draft import CaseDraft
from napari_histo_anomaly.case.filing.store import open_cases
from napari_histo_anomaly.review.store.database import ConflictError
from napari_histo_anomaly.review.store.record_store import Undo
from napari_histo_anomaly.schemes import SCHEMES

Statement = Mapping[str, object]
"""Some fields of a part or of a procedure, with their values."""
_TITLES = {question.key: question.title for scheme in SCHEMES.values() for question in scheme.questions} | {
    "sentinel": "Sentinel status",
    "is_side_unspecified": "Side",
}


def topic_of(statement: Statement) -> str:
    """Name what a statement is about, such as "Matted nodes"."""
    return " and ".join(dict.fromkeys(_TITLES.get(each) or each.replace("_", " ").capitalize() for each in statement))


def restate(key: str, part: str | None, present: Statement, wanted: Statement) -> Undo:
    """Replace a statement on a part or, with None, on the procedure. It is refused if that has changed since."""
    with open_cases() as store:
        if (record := store.get(key)) is None:
            raise ConflictError.of_undo()
        draft = CaseDraft(record)
        if draft.stated(part, present) != present:
            raise ConflictError(f"{topic_of(present)}: this has been changed since, and stays as it is now.")
        draft.state(part, wanted)
        store.commit({key: draft.finished()})
    return partial(restate, key, part, wanted, present)
