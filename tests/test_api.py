import pytest

import napari_histo_anomaly as histo
from tests.scanning import green_detector, node_file


def test_a_slide_becomes_findings_in_a_few_lines(tmp_path):
    path = node_file(tmp_path / "node.tif", (300, 240, 100))
    histo.scan_to_folder(path, tmp_path / "out", only="detector", detector=green_detector(tmp_path).path)
    (finding,) = histo.find(histo.read_result(tmp_path / "out" / "node").map("detector"))
    assert finding.size_mm == pytest.approx(0.2, abs=0.01)


def test_every_listed_name_exists_and_no_other():
    assert all(callable(getattr(histo, name)) for name in histo.__all__)
    assert not hasattr(histo, "misspelt")
