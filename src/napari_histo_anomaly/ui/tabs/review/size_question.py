"""Asks the user to accept a size or a count of cells that the report rests on."""

from qtpy.QtWidgets import QWidget

from napari_histo_anomaly.case import StainSize
from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.review import Deposit, Item, Step, count, size_text
from napari_histo_anomaly.ui.actions import Action
from napari_histo_anomaly.ui.widgets import dialogs
from napari_histo_anomaly.ui.widgets.controls import button, column, label, row
from napari_histo_anomaly.ui.workspace import Workspace


class SizeQuestion(QWidget):
    """The request to accept the selected finding's size or count of cells. It shows while that is open work."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._shown = workspace, workspace.shown
        self.text = label(kind="warning")
        self.accept = button("", workspace.handler(self._accept), Action.ACCEPT_SIZE.meaning)
        self.from_stain = button("", workspace.handler(self.take_stain_size))
        self.own_count = button("My count…", workspace.handler(self._give_count))
        column(row(self.accept, self.from_stain, self.own_count), self.text, on=self)
        self._shown.watch(self._show, "review")
        workspace.case.changed.connect(self._show)

    def take_stain_size(self) -> None:
        """Give the selected finding the size that it has on a matched immunostain."""
        item, offer = self._shown.state.selected, self._offer()
        if item is None or offer is None:
            raise HistoError("No matched immunostain offers a size for the chosen finding.")
        with self._shown.session.editing() as review:
            review.verdicts.take_size(item, offer.size_mm, offer.stain)
        self._workspace.messages.tell(f"Finding {item.label} measures {size_text(offer.size_mm)}, on {offer.stain}.")

    def _accept(self) -> None:
        if item := self._shown.state.selected:
            with self._shown.session.editing() as review:
                review.verdicts.accept_size(item)

    def _give_count(self) -> None:
        item, session = self._shown.state.selected, self._shown.session
        if item and item.deposit and (total := item.deposit.section_cells):
            where = item.deposit.where_among(self._workspace.title_of)
            question = f"How many tumour cells are there in all {where}, on this section?"
            if cells := dialogs.number(self, question, total.cells):
                with session.editing() as review:
                    review.verdicts.set_section_cells(item, cells)

    def _step(self) -> Step | None:
        """Find the open step that asks for the selected finding's size or count.

        The summary may be a moment behind the slide, whose own word on what is settled comes first.
        """
        item, summary = self._shown.state.selected, self._workspace.case.summary
        if not (summary and item and item.deposit) or item.deposit.is_settled:
            return None
        lead = item.deposit.verdicts[0].id
        return next((each for each in summary.steps if each.is_acceptance and each.key[2] == lead), None)

    def _offer(self) -> StainSize | None:
        """Find the size that a matched immunostain offers for that step."""
        step, summary = self._step(), self._workspace.case.summary
        return summary.stain_sizes.get(step.key) if step and summary else None

    def _show(self, *_: object) -> None:
        item, step, offer = self._shown.state.selected, self._step(), self._offer()
        self.setVisible(step is not None)
        if not (step and item and (deposit := item.deposit)):
            return
        where = deposit.where_among(self._workspace.title_of)
        self.text.setText(" ".join(filter(None, (_request(step, item, where), *_reasons(deposit, offer)))))
        self.accept.setText(Action.ACCEPT_SIZE.caption("Accept"))
        self.own_count.setVisible(step.task == "count")
        self.from_stain.setVisible(offer is not None)
        self.from_stain.setText(Action.STAIN_SIZE.caption(f"Take {size_text(offer.size_mm)}") if offer else "")


def _request(step: Step, item: Item, where: str) -> str:
    if step.task == "count" and item.deposit and (total := item.deposit.section_cells):
        return f"The stage rests on an estimate of {count(total.cells, 'cell')} {where}."
    return f"Check the caliper: {step.why}."


def _reasons(deposit: Deposit, offer: StainSize | None) -> list[str]:
    lead = deposit.verdicts[0]
    reasons = [f"On {offer.stain} it measures {size_text(offer.size_mm)}."] if offer else []
    if lead.is_unmarked:
        return ["The finished scan marks nothing here.", *reasons]
    if lead.provisional_mm:
        return [f"It measured {size_text(lead.provisional_mm)} while the scan ran.", *reasons]
    return reasons
