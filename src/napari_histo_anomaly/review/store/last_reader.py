"""The name that was last given on a login, which is offered to whoever reads next."""

from napari_histo_anomaly.migrations.login_authors import names_by_login
from napari_histo_anomaly.review.store.blind_copy import using_copy
from napari_histo_anomaly.review.store.entries import Entry, changing_entries, open_entries
from napari_histo_anomaly.review.store.readers import login_name
from napari_histo_anomaly.review.store.records import Record

_SUBJECT = "readers"


class _LastReader(Record):
    """The name that was last given. Its key is the login, since several users may share one data folder."""

    kind = "reader"

    name: str


def last_reader() -> str:
    """Give the name that was last given on this login, or an empty one if there is none."""
    with using_copy(None), open_entries() as entries:
        last = entries.get(_SUBJECT, _LastReader, login_name())
        return last.name if last else names_by_login(entries.query).get(login_name(), "")


def remember_reader(name: str) -> None:
    """Offer this name next time. No stored entry changes its author."""
    with using_copy(None), changing_entries() as entries:
        entries.append({Entry(_SUBJECT, _LastReader.kind, login_name()): _LastReader(name=name)})
