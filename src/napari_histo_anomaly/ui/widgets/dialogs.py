"""Questions for the user."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from napari.utils.history import get_open_history, get_save_history, update_open_history, update_save_history
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QInputDialog,
    QLineEdit,
    QMessageBox,
    QWidget,
)

from napari_histo_anomaly.slide.annotations import AnnotationRole, CoordinateOrigin
from napari_histo_anomaly.ui.widgets.controls import label

_TITLE = "Histo Anomaly"
_ROLE_TITLES: dict[AnnotationRole, str] = {"tumour": "Tumour", "hole": "A hole in tumour", "other": "Something else"}


class _NoSpace(QObject):
    """Keeps Space, which is pressed from habit all through a review, from pressing a dialog's first button."""

    def eventFilter(self, button: QObject, event: Any) -> bool:
        return event.type() == QEvent.Type.KeyPress and event.key() == Qt.Key.Key_Space


def choose(parent: QWidget | None, question: str, *answers: str) -> str | None:
    """Ask a question with a button for each answer. Return the answer, or None if the user cancels.

    Enter gives the first answer, and Space none.
    """
    box = QMessageBox(QMessageBox.Icon.Question, _TITLE, question, QMessageBox.StandardButton.Cancel, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = {box.addButton(answer, QMessageBox.ButtonRole.AcceptRole): answer for answer in answers}
    box.setDefaultButton(next(iter(buttons)))
    no_space = _NoSpace(box)
    for button in buttons:
        button.installEventFilter(no_space)
    box.exec()
    box.deleteLater()
    return buttons.get(box.clickedButton())


def geojson_origin(
    parent: QWidget | None, question: str, origins: Sequence[CoordinateOrigin] = ("cropped", "uncropped")
) -> CoordinateOrigin | None:
    """Ask whether a GeoJSON file's coordinates are of the cropped slide or the whole one. None if the user cancels."""
    answers = {"Cropped (the default)" if each == "cropped" else each.capitalize(): each for each in origins}
    return answers.get(choose(parent, question, *answers) or "")


def ask_text(parent: QWidget, title: str, text: str, *answers: str, replacing: bool = False) -> tuple[str | None, str]:
    """Ask for a line of text, with a button for each answer. Return the answer, or None if cancelled, and the text.

    The field starts with `text`. With `replacing` that is selected, so that typing replaces it.
    """
    dialog = QDialog(parent, windowTitle=_TITLE, minimumWidth=460)
    field, buttons = QLineEdit(text), QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
    if replacing:
        field.selectAll()
    buttons.rejected.connect(dialog.reject)
    form = QFormLayout(dialog)
    form.addRow(label(title))
    form.addRow(field)
    form.addRow(buttons)
    for number, answer in enumerate(answers, 1):
        button = buttons.addButton(answer, QDialogButtonBox.ButtonRole.ActionRole)
        button.clicked.connect(lambda _=False, number=number: dialog.done(number))
        button.setDefault(number == 1)
    number = dialog.exec()
    dialog.deleteLater()
    return answers[number - 1] if number else None, field.text().strip()


def number(parent: QWidget, question: str, present: int) -> int | None:
    """Ask for a whole number above 0, starting from `present`. Return None if the user cancels."""
    value, accepted = QInputDialog.getInt(parent, _TITLE, question, present, 1)
    return value if accepted else None


def warn(text: str) -> None:
    """Show a failure in a message box. It is for when the dock is going, where a banner would never be read."""
    box = QMessageBox(QMessageBox.Icon.Warning, _TITLE, text)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.exec()


def file_to_open(parent: QWidget, title: str, kinds: str = "") -> Path | None:
    """Ask for one file. `kinds` is a Qt filter, such as "Table (*.csv)". Return None if the user cancels."""
    name, _ = QFileDialog.getOpenFileName(parent, title, get_open_history()[0], kinds)
    if name:
        update_open_history(name)
    return Path(name) if name else None


def files_to_open(parent: QWidget, title: str) -> list[Path]:
    """Ask for any number of files."""
    names, _ = QFileDialog.getOpenFileNames(parent, title, get_open_history()[0])
    if names:
        update_open_history(names[0])
    return [Path(name) for name in names]


def file_to_save(parent: QWidget, title: str, stem: str, suffix: str) -> Path | None:
    """Ask where to save a file, and propose `stem` and `suffix` for its name. Return None if the user cancels."""
    safe_stem = "".join("-" if letter in '\\/:*?"<>|' else letter for letter in stem)
    dialog = QFileDialog(parent, title, str(Path(get_save_history()[0], safe_stem + suffix)), f"{title} (*{suffix})")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix)
    accepted = dialog.exec()
    dialog.deleteLater()
    if not accepted:
        return None
    update_save_history(dialog.selectedFiles()[0])
    return Path(dialog.selectedFiles()[0])


def folder(parent: QWidget, title: str) -> Path | None:
    """Ask for a folder. Return None if the user cancels."""
    name = QFileDialog.getExistingDirectory(parent, title, get_open_history()[0])
    return Path(name) if name else None


def roles_of_groups(parent: QWidget | None, file_name: str, groups: Sequence[str]) -> dict[str, AnnotationRole] | None:
    """Ask what each group of annotations is. Nothing is chosen in advance."""
    dialog = QDialog(parent)
    dialog.setWindowTitle("Import annotations")
    form = QFormLayout(dialog)
    form.addRow(label(f"What do these groups in {file_name} outline?"))
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    ok = buttons.button(QDialogButtonBox.StandardButton.Ok)
    ok.setEnabled(False)
    choices = {group: QComboBox() for group in groups}
    for group, choice in choices.items():
        choice.addItems(list(_ROLE_TITLES.values()))
        choice.setCurrentIndex(-1)
        choice.currentIndexChanged.connect(lambda: ok.setEnabled(all(each.currentText() for each in choices.values())))
        form.addRow(label(group), choice)
    form.addRow(buttons)
    accepted = dialog.exec()
    dialog.deleteLater()
    return {group: list(_ROLE_TITLES)[choice.currentIndex()] for group, choice in choices.items()} if accepted else None
