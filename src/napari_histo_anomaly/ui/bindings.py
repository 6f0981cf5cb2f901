"""What each action of `actions.py` calls."""

from functools import partial

from napari_histo_anomaly.errors import HistoError
from napari_histo_anomaly.ui.actions import Action, Bindings
from napari_histo_anomaly.ui.canvas.focus_bar import FocusBar
from napari_histo_anomaly.ui.canvas.microscope import Microscope
from napari_histo_anomaly.ui.canvas.overlays import Overlays
from napari_histo_anomaly.ui.canvas.photos import Photos
from napari_histo_anomaly.ui.canvas.snapshots import Snapshots
from napari_histo_anomaly.ui.cases.home.screen import HomeScreen
from napari_histo_anomaly.ui.cases.intake import Intake
from napari_histo_anomaly.ui.commands import Commands
from napari_histo_anomaly.ui.compare.comparison import Comparison
from napari_histo_anomaly.ui.guide import Guide
from napari_histo_anomaly.ui.settings.dialog import SettingsDialog
from napari_histo_anomaly.ui.signing.colleagues import Colleagues
from napari_histo_anomaly.ui.signing.sign_off import SignOff
from napari_histo_anomaly.ui.tabs.pages import TabPages
from napari_histo_anomaly.ui.tabs.report.whole_node import WholeNodeQuestion
from napari_histo_anomaly.ui.workspace import Workspace


def on_the_list(home: HomeScreen, intake: Intake, settings: SettingsDialog, sign_off: SignOff) -> Bindings:
    """Bind the few actions that work while the list of cases is in front."""
    return {
        Action.GO_ON: home.open_current,
        Action.CASES: home.present,
        Action.EDIT_CASE: lambda: intake.edit(home.current.key),
        Action.AMEND: lambda: sign_off.amend(home.current.case()),
        Action.SETTINGS: settings.present,
    }


def for_cases(
    workspace: Workspace, home: HomeScreen, intake: Intake, sign_off: SignOff, colleagues: Colleagues
) -> Bindings:
    """Bind the actions that move between slides and cases, and that edit, sign and amend a case."""

    def edit_case() -> None:
        if workspace.blind.reading:
            raise HistoError(f"A second reading shares the case as it is. Edit it from the list ({Action.CASES.key}).")
        intake.edit_open_case()

    navigator = workspace.navigator
    return {
        Action.NEXT_SLIDE: partial(navigator.step_slide, 1),
        Action.PREVIOUS_SLIDE: partial(navigator.step_slide, -1),
        Action.NEXT_CASE: partial(navigator.step_case, 1),
        Action.PREVIOUS_CASE: partial(navigator.step_case, -1),
        Action.CASES: home.present,
        Action.EDIT_CASE: edit_case,
        Action.SIGN: lambda: colleagues.finish() if workspace.blind.reading else sign_off.sign(),
        Action.AMEND: lambda: sign_off.amend(workspace.case.of_shown_slide()),
    }


def for_findings(pages: TabPages, commands: Commands, guide: Guide) -> Bindings:
    """Bind the actions that scan a slide, and that go through its findings and doubtful regions."""
    review, once_seen = pages.review, pages.once_seen
    return {
        Action.GO_ON: guide.go_on,
        Action.SCAN: pages.start_scan,
        Action.NEXT: lambda: pages.to_review().commands.step(1),
        Action.PREVIOUS: lambda: pages.to_review().commands.step(-1),
        Action.TUMOUR: partial(once_seen, review.judge, "tumour"),
        Action.PLACE: partial(once_seen, review.ask_place),
        Action.BENIGN: partial(once_seen, review.judge, "benign"),
        Action.BENIGN_BECAUSE: partial(once_seen, review.ask_reason),
        Action.IMMUNOSTAIN: partial(once_seen, review.judge, "immunostain"),
        Action.ALL: lambda: pages.to_review().choose_all(),
        Action.ACCEPT_SIZE: partial(guide.answer, 0, partial(once_seen, commands.accept_size)),
        Action.STAIN_SIZE: partial(guide.answer, 1, partial(once_seen, review.inspector.question.take_stain_size)),
        Action.NOTHING_LARGER: review.nothing_larger.say,
        Action.SET_SIZE: partial(once_seen, commands.measure_finding),
        Action.DRAW: lambda: pages.to_review().commands.draw_lesion(),
        Action.CLEAR: partial(pages.answer_region, "cleared"),
        Action.RESCAN: partial(pages.answer_region, "rescan"),
        Action.UNDO: partial(pages.retrace, commands.undo),
        Action.REDO: partial(pages.retrace, commands.redo),
        Action.USUAL_UNDO: partial(pages.retrace, commands.undo),
        Action.USUAL_REDO: partial(pages.retrace, commands.redo),
        Action.NOTE: pages.start_note,
        Action.RULER: commands.measure,
    }


def for_nodes(pages: TabPages, whole_node: WholeNodeQuestion) -> Bindings:
    """Bind the actions on whole nodes, and the saving of the report."""

    def ask_other_finding() -> None:
        nodes = pages.to_report().nodes
        whole_node.ask_finding(at=nodes.mapToGlobal(nodes.rect().bottomLeft()))

    return {
        Action.EXAMINED: lambda: pages.to_report().nodes.examine(),
        Action.LOOKED: whole_node.answer,
        Action.OTHER_FINDING: ask_other_finding,
        Action.REPORT: lambda: pages.to_report().save_report(),
    }


def for_microscope(workspace: Workspace, microscope: Microscope, focus: FocusBar) -> Bindings:
    """Bind the actions that zoom, move, turn and focus the view."""
    return {
        Action.FOCUS_UP: partial(focus.step, 1),
        Action.FOCUS_DOWN: partial(focus.step, -1),
        Action.WHOLE: workspace.camera.show_whole_slide,
        Action.AT_2X: partial(microscope.magnify, 2),
        Action.AT_5X: partial(microscope.magnify, 5),
        Action.AT_10X: partial(microscope.magnify, 10),
        Action.AT_20X: partial(microscope.magnify, 20),
        Action.AT_40X: partial(microscope.magnify, 40),
        Action.LEFT: partial(microscope.pan, -1, 0),
        Action.RIGHT: partial(microscope.pan, 1, 0),
        Action.UP: partial(microscope.pan, 0, -1),
        Action.DOWN: partial(microscope.pan, 0, 1),
        Action.SWEEP: microscope.sweep,
        Action.ROTATE: partial(microscope.turn, 90),
        Action.ROTATE_A_LITTLE: partial(microscope.turn, 15),
        Action.MIRROR: microscope.mirror,
        Action.PUT_DOWN: partial(workspace.mouse.take, None),
    }


def for_canvas(overlays: Overlays, comparison: Comparison, snapshots: Snapshots, photos: Photos) -> Bindings:
    """Bind the actions that hide the overlays, take a picture and show the slide's label."""

    def take_picture() -> None:
        if comparison.mode == "flick":
            raise HistoError(
                f"A picture is of the open slide. {Action.FLICK.caption('Flick back')}, or open this section."
            )
        snapshots.take()

    return {
        Action.HIDE: lambda: overlays.set_hidden(not overlays.hidden),
        Action.PICTURE: take_picture,
        Action.LABEL: photos.toggle,
    }
