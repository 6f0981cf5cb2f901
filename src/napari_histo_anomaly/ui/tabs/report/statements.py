"""What the user states about a case: its scheme, the scheme's questions, and their own words."""

from collections.abc import Callable

from magicgui.widgets import CheckBox
from qtpy.QtWidgets import QFormLayout, QWidget

from napari_histo_anomaly.case import CaseSummary
from napari_histo_anomaly.case.layout import Part
from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.review import require_reader
from napari_histo_anomaly.schemes import SCHEMES, ReportItem
from napari_histo_anomaly.ui.widgets.controls import column, label
from napari_histo_anomaly.ui.widgets.inputs import Dropdown, TextField, form, show_value
from napari_histo_anomaly.ui.workspace import Workspace


class StatementForm(QWidget):
    """A form with a row for every scheme's questions, of which only those that apply to the case are shown."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        act, state = workspace.handler, workspace.case.set_procedure
        self.scheme = Dropdown(act(state, "scheme"))
        self.sentinel, self.treated = CheckBox(text="Sentinel procedure"), CheckBox(text="Prior treatment")
        self.sentinel.changed.connect(act(self._set_sentinel), max_args=1)
        self.treated.changed.connect(act(state, "prior_treatment"), max_args=1)

        questions = {each.key: each for scheme in SCHEMES.values() for each in scheme.questions}
        self.answers = {key: Dropdown(act(state, key), tooltip=each.title) for key, each in questions.items()}
        self.extent = TextField("in mm, beyond the capsule", stays=True)
        self._rows: dict[QWidget, QWidget] = {}
        """Each field's caption."""
        asked = QFormLayout(spacing=4)
        asked.setContentsMargins(0, 0, 0, 0)
        for key, question in questions.items():
            fields = [(question.short, self.answers[key].native), *[("Its extent", self.extent)] * question.has_extent]
            for title, field in fields:
                self._rows[field] = label(title, wrap=False)
                asked.addRow(self._rows[field], field)

        self.comment = TextField("Goes into the report", stays=True)
        asked.addRow(label("Comment", wrap=False), self.comment)
        ticks = form(self.sentinel, self.treated, layout="horizontal", labels=False)
        column(self.scheme.native, ticks, asked, on=self)
        workspace.case.changed.connect(self._show)
        self._show(None)

    def ask(self, title: str) -> None:
        """Open the list of answers to the question of that title."""
        summary = self._workspace.case.summary
        for question in summary.procedure.rules.questions if summary else ():
            if question.title == title:
                self.answers[question.key].native.showPopup()

    @property
    def _part(self) -> Part | None:
        """The part of the case that the shown slide belongs to."""
        summary, review = self._workspace.case.summary, self._workspace.shown.state.review
        place = summary.record.place_of(review.info.fingerprint) if summary and review else None
        return place.part if place else None

    def _set_sentinel(self, is_sentinel: bool) -> None:
        if part := self._part:
            self._workspace.case.stage_soon()
            require_reader()
            self._workspace.case.of_shown_slide().change_part(part.name, sentinel=is_sentinel)

    def _show(self, summary: CaseSummary | None) -> None:
        self.setEnabled(summary is not None)
        if summary is None:
            self.extent.offer("", None)
            self.comment.offer("", None)
            self._show_rows([])
            return
        procedure, part = summary.stated, self._part
        self.scheme.offer([(each.title, key) for key, each in SCHEMES.items()], procedure.scheme)
        self.sentinel.enabled = part is not None
        self.sentinel.text = "Sentinel part" if len(summary.parts) > 1 else "Sentinel procedure"
        show_value(self.sentinel, bool(part and part.sentinel))
        show_value(self.treated, procedure.prior_treatment)

        questions = [each for each in procedure.rules.questions if procedure.asks(each, has_tumour=True)]
        for each in questions:
            self.answers[each.key].offer(_options(each), procedure.answer(each))
        has_extent = any(each.has_extent and procedure.answer(each) for each in questions)
        extent = f"{procedure.extension_mm:g} mm" if procedure.extension_mm else ""
        self.extent.offer(extent, self._storing("extension_mm", _millimetres) if has_extent else None)
        self.comment.offer(procedure.comment, self._storing("comment", str.strip))
        self._show_rows([*(self.answers[each.key].native for each in questions), *[self.extent] * has_extent])

    def _show_rows(self, fields: list[QWidget]) -> None:
        for field, caption in self._rows.items():
            field.setVisible(field in fields)
            caption.setVisible(field in fields)

    def _storing(self, field: str, read: Callable[[str], object]) -> Callable[..., None]:
        """Make the function that stores a field's text, in the case that was on screen when it was typed."""
        session, case = self._workspace.shown.state.session, self._workspace.case
        return self._workspace.handler(lambda text: case.set_procedure(field, read(text), session))


def _options(question: ReportItem) -> list[tuple[str, object]]:
    answers = ((text.capitalize(), answer) for answer, text in question.answers.items())
    return [(question.unstated.capitalize(), None), *answers]


def _millimetres(text: str) -> float | None:
    try:
        return float(text.lower().replace("mm", "").replace(",", ".")) if text.strip() else None
    except ValueError:
        raise DataError(f'"{text}" is no length. Type it in millimetres, such as 1.5.') from None
