"""The second look: an encoder and a light head, which look again at the first pass's candidates."""

from napari_histo_anomaly.models.second_look.answers import STROMA, TUMOUR, Head, chain_probability
from napari_histo_anomaly.models.second_look.running import SecondLook, load_second_look, prepare_second_look
from napari_histo_anomaly.models.second_look.weights import copy_second_look, save_second_look
