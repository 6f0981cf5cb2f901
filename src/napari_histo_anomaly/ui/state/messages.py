"""What the window tells the user, and how a refusal gets to them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

from napari.utils.notifications import notification_manager
from qtpy.QtCore import QObject, Signal

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.review import NodeError, NoReaderError, Section, SignedError, reading_as
from napari_histo_anomaly.ui.state.reader import Reader


class Messages(QObject):
    """The channel for notices and failures. It also wraps the user's actions, so that their failures are shown."""

    said = Signal(str, bool)
    """The text, and whether it is about a failure. Empty text withdraws the last message."""
    acting = Signal()
    """A key or a control is about to do its work."""
    refused_as_signed = Signal(str)
    """The key of the signed case whose change has just been refused."""

    def __init__(self, reader: Reader, parent: QObject) -> None:
        super().__init__(parent)
        self.reader = reader
        self.title_of: Callable[[Section], str] = attrgetter("title")
        """Names the node that a refusal is about."""

    def tell(self, text: str) -> None:
        """Show a notice. Empty text withdraws the last message."""
        self.said.emit(text, False)

    def report(self, error: BaseException) -> None:
        """Show a failure. An unexpected one also goes to napari, with its traceback."""
        if isinstance(error, HistoError):
            self.said.emit(error.among(self.title_of) if isinstance(error, NodeError) else str(error), True)
            if isinstance(error, SignedError):
                self.refused_as_signed.emit(error.case)
        else:
            self.said.emit(f"Something went wrong: {error!r}. Your verdicts are stored.", True)
            notification_manager.receive_error(type(error), error, error.__traceback__)

    def report_instead(self, error: BaseException) -> None:
        """Report a failure in place of the message that said its work was under way."""
        self.tell("")
        self.report(error)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Report any exception of the block, in place of raising it."""
        try:
            yield
        except Exception as error:
            self.report(error)

    def handler(self, act: Callable[..., object], *first: object) -> Callable[..., None]:
        """Wrap what a key or a control does, so that typed text is stored first and a refusal is shown.

        It acts in the reader's name. If it needs one and there is none yet, the user is asked, and it is tried again.
        """

        def as_reader(*args: Any) -> None:
            with reading_as(self.reader.name):
                act(*first, *args)

        def run(*args: Any) -> None:
            self.tell("")
            self.acting.emit()
            with self.reporting():
                try:
                    as_reader(*args)
                except NoReaderError:
                    if not self.reader.ask_if_unnamed():
                        raise
                    as_reader(*args)

        return run
