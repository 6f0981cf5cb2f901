import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import simplejpeg
import tifffile
from napari.components import ViewerModel
from npe2 import PluginManager, PluginManifest

from napari_histo_anomaly.errors import SlideError
from napari_histo_anomaly.slide import open_slide
from napari_histo_anomaly.slide.formats import kinds
from napari_histo_anomaly.ui.layers.slide import slide_layer
from napari_histo_anomaly.ui.plugin.reader import get_reader
from tests import slides

RGB = np.tile(slides.tissue(700, 300), (1, 3, 1))


def layer_of(path, mpp=None):
    data, options, _ = slide_layer(open_slide(path, mpp))
    return ViewerModel().add_image(data, **options)


def test_napari_opens_a_slide_as_a_lazy_pyramid_in_micrometres(tmp_path):
    path = slides.write_tiff(tmp_path / "Knoten ü.TIF", RGB, (0.25, 0.5))
    PluginManager.instance().discover()
    (layer,) = ViewerModel().open(path, plugin="napari-histo-anomaly")
    with layer.metadata["slide"] as slide:
        assert slide.path == path
        assert layer.name == path.name
        assert [level.shape for level in layer.data] == [(300, 2100, 3), (150, 1050, 3), (75, 525, 3)]
        assert all(isinstance(level, da.Array) for level in layer.data)
        assert np.array_equal(layer.data[0][100:250, 400:1200].compute(), RGB[100:250, 400:1200])
        assert [str(unit) for unit in layer.units] == ["micrometer"] * 2
        assert layer.data_to_world((-0.5, -0.5)) == pytest.approx((0, 0))
        assert layer.data_to_world((299.5, 2099.5)) == pytest.approx((150, 525))


def test_without_a_pixel_size_the_layer_is_in_pixels_until_one_is_given(tmp_path):
    path = slides.write_svs(tmp_path / "a.svs", RGB, mpp=None)
    for mpp, unit, scale in (None, "pixel", 1), (0.25, "micrometer", 0.25):
        layer = layer_of(path, mpp)
        assert (str(layer.units[0]), layer.scale[0]) == (unit, scale)
        layer.metadata["slide"].close()


def test_a_snapshot_is_left_to_other_plugins_but_can_be_shown_on_request(tmp_path):
    path = slides.write_snapshot(tmp_path / "a.png", RGB[:, :500])
    assert get_reader(str(path)) is None
    assert np.array_equal(layer_of(path, 0.5).data.compute(), RGB[:, :500])


def test_a_photograph_and_a_folder_of_slides_are_left_to_other_plugins(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB)
    slide = str(slides.write_svs(tmp_path / "b.svs", RGB))
    assert get_reader(slide) is not None
    for path in str(tmp_path / "a.tif"), str(tmp_path), [slide, str(tmp_path / "a.tif")]:
        assert get_reader(path) is None


def test_a_broken_slide_is_claimed_so_that_the_user_learns_why(tmp_path):
    (path := tmp_path / "a.svs").touch()
    with pytest.raises(SlideError, match="empty"):
        get_reader(str(path))(str(path))


def test_opening_reads_only_a_coarse_level_and_the_samples_that_check_it(tmp_path, monkeypatch):
    path = slides.write_svs(tmp_path / "a.svs", RGB)
    decoded, decode = [], simplejpeg.decode_jpeg
    monkeypatch.setattr(simplejpeg, "decode_jpeg", lambda jpeg, **size: decoded.append(jpeg) or decode(jpeg, **size))
    layer_of(path).metadata["slide"].close()
    assert len(set(decoded)) == 3 + 1 + 4  # the level, the thumbnail, and four tiles of level 0


def test_the_manifest_offers_every_slide_suffix():
    readers = PluginManifest.from_distribution("napari-histo-anomaly").contributions.readers
    offered = {pattern[1:] for reader in readers for pattern in reader.filename_patterns}
    assert offered >= kinds.VENDOR_SUFFIXES | kinds.TIFF_SUFFIXES | {".dcm"}


def test_asking_about_a_file_imports_nothing_heavy():
    code = (
        "import sys; from napari_histo_anomaly.ui.plugin.reader import get_reader; get_reader('a.svs');"
        "print(*{'torch', 'scipy', 'zarr', 'dask', 'napari'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split() == []
