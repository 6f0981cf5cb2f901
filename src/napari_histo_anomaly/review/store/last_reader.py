"""The name that was last given on a login, which is offered to whoever reads next."""

from napari_histo_anomaly.migrations.login_authors import names_by_login
from napari_histo_anomaly.review.store.blind_copy import using_copy
from napari_histo_anomaly.review.store.entries import Entry, changing_entries, open_entries
from napari_histo_anomaly.review.store.readers import READERS_SUBJECT, login_name
from napari_histo_anomaly.review.store.records import Record


class _LastReader(Record):
    """Its key is the login, since several users may share one data folder."""

    kind = "reader"

    name: str


def last_reader() -> str:
    """Empty if no name has been given on this login."""
    with using_copy(None), open_entries() as entries:
        last = entries.get(READERS_SUBJECT, _LastReader, login_name())
        return last.name if last else names_by_login(entries.query).get(login_name(), "")


def remember_reader(name: str) -> None:
    """Offer this name next time. No stored entry changes its author."""
    with using_copy(None), changing_entries() as entries:
        entries.append({Entry(READERS_SUBJECT, _LastReader.kind, login_name()): _LastReader(name=name)})
