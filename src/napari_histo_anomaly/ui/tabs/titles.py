"""What the tabs call the shown slide's nodes."""

from functools import partial

from napari_histo_anomaly.review import Deposit, Section
from napari_histo_anomaly.ui.workspace import Workspace


def section_title(workspace: Workspace, section: Section) -> str:
    """Name a section by its node in the case, such as "A1, node 2", or by itself until the case is staged."""
    summary, review = workspace.case.summary, workspace.shown.state.review
    return summary.title_of(review, section) if summary and review else section.title


def deposit_place(workspace: Workspace, deposit: Deposit) -> str:
    """Word where a deposit lies, such as "in A1, node 2"."""
    return deposit.where_among(partial(section_title, workspace))
