"""What the window knows and does, apart from how it looks: the open slides and their threads."""

from napari_histo_anomaly.ui.state.loading import is_installed
from napari_histo_anomaly.ui.state.messages import Messages
from napari_histo_anomaly.ui.state.open_slides import OpenSlides
from napari_histo_anomaly.ui.state.overlay_images import Cover, MaxPyramid
from napari_histo_anomaly.ui.state.reader import Reader
from napari_histo_anomaly.ui.state.session import Phase, Session, SlideState
from napari_histo_anomaly.ui.state.shown_slide import ShownSlide
from napari_histo_anomaly.ui.state.workers import Worker
