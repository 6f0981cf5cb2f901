"""Asks for second readings, ends them, and sends cases to other computers and takes them in."""

from functools import partial
from pathlib import Path

from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QMenu, QWidget

from napari_histo_anomaly.case import Case, CaseSummary
from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.readings import (
    CASE_SUFFIX,
    SLIDES_WARNING,
    Reading,
    Received,
    Receiving,
    Study,
    ask_for_reading,
    end_reading,
    withdraw_readings,
    write_case_file,
)
from napari_histo_anomaly.review import reading_as, require_reader
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.state import Worker
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import add_action
from napari_histo_anomaly.ui.workspace import Workspace

_HERE, _IN_A_FILE = "Ask on this computer", "Send as a file…"
_WITHOUT_SLIDES, _WITH_SLIDES = "Without the slides", "With the slides"
_USUAL_QUESTION = "What is your reading of this case?"


class Colleagues(QObject):
    """Carries out what the Case menu offers for second readings."""

    comparison_wanted = Signal()
    """The case that is being opened has a reading that has just ended or arrived."""

    def __init__(self, workspace: Workspace, dock: QWidget) -> None:
        super().__init__(dock)
        self._workspace, self._dock, self._tell = workspace, dock, workspace.messages.tell
        self._writer = Worker(self, workspace.messages.report_instead)

    def fill(self, menu: QMenu) -> None:
        """Add the entries for second readings to the Case menu. Only those that fit the open case are shown."""
        workspace, act = self._workspace, self._workspace.handler
        ask = add_action(menu, "Ask for a second reading…", act(self.ask))
        withdraw = add_action(menu, "Withdraw the second reading", act(self._withdraw))
        send = add_action(menu, "Save the case for another computer…", act(self.send))
        stop = add_action(menu, "Stop, and show the first reading…", act(self.finish, True))

        def show() -> None:
            summary, is_blind = workspace.case.summary, workspace.blind.reading is not None
            for each in (ask, send):
                each.setVisible(not is_blind)
            withdraw.setVisible(bool(summary and summary.readings.open))
            stop.setVisible(is_blind)

        menu.aboutToShow.connect(show)

    def ask(self) -> None:
        """Ask for a second reading of the open case, on this computer or by a file."""
        case = self._open_case()
        require_reader()
        how, question = dialogs.ask_text(
            self._dock.window(), "Your question", _USUAL_QUESTION, _HERE, _IN_A_FILE, replacing=True
        )
        if how == _HERE:
            ask_for_reading(case, question)
            self._on_changed(f"The next colleague who opens {case.accession} reads it blind.")
        elif how:
            self.send(question or _USUAL_QUESTION)

    def send(self, question: str = "") -> None:
        """Save the open case as a file for another computer. With a question, it asks for a reading."""
        case = self._open_case()
        asked = f"Does its recipient need the slides? Otherwise the file has no pixels or headers.\n\n{SLIDES_WARNING}"
        if slides := dialogs.choose(self._dock.window(), asked, _WITHOUT_SLIDES, _WITH_SLIDES):
            self._save(case, "Case", case.accession, question, slides == _WITH_SLIDES)

    def send_answer(self, case: Case | None = None) -> None:
        """Save a case, by default the open one, with its reading, for whoever sent it."""
        case = case or self._open_case()
        self._save(case, "Your answer, to send back", f"{case.accession}-answer")

    def receive(self, path: Path) -> None:
        """Store a case from a file, and open it."""

        def show(received: Received) -> None:
            self._workspace.cases.note_edit()
            self._compare(received.key, received.text)

        self._workspace.blind.leave()
        self._tell(f"Reading {path.name}…")
        self._writer.call(lambda: Receiving(path).store(), show)

    def finish(self, may_stop_early: bool = False) -> None:
        """End the blind reading that is on screen, if its reader says so."""
        if not self._writer.busy:
            self._workspace.case.when_staged(partial(self._confirm_end, may_stop_early))

    def save_study(self) -> None:
        """Save a table of every reader's results and times."""

        def work(path: Path) -> str:
            (study := Study.read()).write(path)
            return "\n".join([f"Saved {path}", study.text])

        if path := dialogs.file_to_save(self._dock, "Table of readings", "readings", ".csv"):
            self._tell(f"Writing {path.name}…")
            self._writer.call(partial(work, path), self._tell)

    def _open_case(self) -> Case:
        """Return the shown slide's case, or refuse if it is in none."""
        if not (case := self._workspace.case.of_shown_slide()).accession:
            raise HistoError(f"This slide is in no case yet. {Action.EDIT_CASE.caption('Put it into one')}.")
        return case

    def _withdraw(self) -> None:
        case = self._open_case()
        if readers := ", ".join(each.reader for each in case.readings.open if each.reader):
            asked = f"{readers} has begun this reading. You will not get their verdicts, unless they end it right now."
            if not dialogs.choose(self._dock.window(), asked, "Withdraw it"):
                return
        withdraw_readings(case)
        self._on_changed("The second reading is withdrawn.")

    def _save(self, case: Case, title: str, stem: str, question: str = "", with_slides: bool = False) -> None:
        if path := dialogs.file_to_save(self._dock, title, stem, CASE_SUFFIX):
            self._tell(f"Writing {path.name}…")
            write = partial(write_case_file, case, path, question, with_slides)
            self._writer.call(write, lambda _: self._tell(f"Saved {path}"))

    def _confirm_end(self, may_stop_early: bool, summary: CaseSummary) -> None:
        workspace = self._workspace
        if (reading := workspace.blind.reading) is None:
            return
        if not (summary.is_read or may_stop_early):
            left = ", ".join(summary.open_work)
            raise HistoError(f"This reading is not finished: {left}. To end it anyway, choose Case > Stop.")
        result = f"Your result is {summary.stage.category}." if summary.is_read else "Your reading is not finished."
        asked = f"{reading.asked_by} asks: {reading.question}\n" if reading.question else ""
        title = f"{asked}{result} Once it ends, you cannot change it.\nYour comment, if any:"
        ends, answer = dialogs.ask_text(self._dock.window(), title, "", "End the reading")
        if ends:
            case = Case.with_key(summary.key)
            end = partial(end_reading, case, reading, answer, may_stop_early, workspace.slides.reviews)
            with reading_as(reading.reader):
                self._writer.call(end, partial(self._on_ended, case, may_stop_early))

    def _on_ended(self, case: Case, wants_comparison: bool, reading: Reading) -> None:
        """Show the first reading beside the one that has ended. In a study, stay blind and go to the next case."""
        workspace, upcoming = self._workspace, self._workspace.navigator.upcoming
        workspace.blind.leave()
        if reading.is_asked_from_afar:
            self.send_answer(case)
        if workspace.blind.manner == "own" or wants_comparison:
            workspace.blind.choose("own")
            workspace.cases.note_edit()
            self._compare(case.key, "Your reading has ended. This is the first reading.")
        else:
            workspace.cases.note_edit()
            for following in upcoming[:1]:
                workspace.navigator.open_case(following.key)

    def _compare(self, key: str, message: str) -> None:
        """Open a case at its Readings tab."""
        self._workspace.navigator.open_case(key)
        self._tell(message)
        self.comparison_wanted.emit()

    def _on_changed(self, message: str) -> None:
        self._tell(message)
        self._workspace.cases.note_edit()
