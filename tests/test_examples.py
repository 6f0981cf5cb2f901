"""Runs the example in the docstring of each name of the Python interface.

An example runs in an empty folder, with `histo` imported and these names ready:

- `slide_path`: the small demo slide
- `next_level_path`: its next level
- `results`: a folder that holds the slide's result as `results / "demo"`

The slide is scanned once. An example that names `results` or scans finds those maps stored, and so is quick.
"""

import doctest
import inspect
import pkgutil
import re
import shutil

import pytest
from filelock import FileLock

import napari_histo_anomaly as histo
from napari_histo_anomaly.demo import demo_path
from napari_histo_anomaly.storage import write_file
from tests.scanning import green_detector, node_file

# One name a line, under its package.
NAMES = [
    # alignment
    "align",
    "alignment.Alignment",
    "alignment.Alignment.map_um",
    "alignment.Alignment.warps_at",
    "alignment.corrected",
    # batch
    "batch.Result",
    "batch.estimate_thorough_scan",
    "batch.read_cohort",
    "batch.read_result",
    "batch.scan_cohort",
    "batch.scan_to_folder",
    # case
    "case.Case",
    "case.Case.named",
    "case.Case.summary",
    # demo
    "demo_slide",
    "slide.demo.write_demo_slide",
    # errors
    "HistoError",
    "NoMatchError",
    # exports
    # findings
    "findings.Doubts",
    "findings.Finding",
    "findings.find",
    # models
    "models.find_model",
    # readings
    "readings.begin_reading",
    "readings.end_reading",
    "readings.using_copy",
    # review
    "review.reading_as",
    # scan
    "scan.SlideMap",
    "scan.open_map",
    "scan.scan_blocks",
    # slide
    "address.Url",
    "geometry.Box",
    "open_slide",
    "slide.Slide",
    "slide.Slide.photos",
    "slide.Slide.read",
    "slide.annotations.Annotations.tumour",
    "slide.annotations.annotations_on",
    "slide.annotations.read_annotations",
]


def public(name):
    return pkgutil.resolve_name(f"napari_histo_anomaly.{name}")


@pytest.fixture(scope="session")
def scanned(tmp_path_factory, small_demo):
    """A folder with the demo slide, its `results`, and the data folder `home` of that scan. All workers share it."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if own.name.startswith("popen") else own) / "examples"
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"), pytest.MonkeyPatch.context() as patch:
        if not (folder / "results" / "demo" / "summary.json").exists():
            patch.setenv("HISTO_ANOMALY_HOME", str(folder / "home"))
            histo.scan_to_folder(shutil.copy(small_demo(1), folder / "demo.tif"), folder / "results")
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_the_example_gives_what_it_shows(name, request, small_demo, home, tmp_path_factory, tmp_path, monkeypatch):
    examples = doctest.DocTestFinder().find(public(name), name, globs={"histo": histo})
    code = "".join(line.source for example in examples for line in example.examples)
    assert code
    given, ready = tmp_path_factory.mktemp("given"), {}
    if "slide_path" in code:
        ready["slide_path"] = given / "demo.tif"
        shutil.copy(small_demo(1), ready["slide_path"])
    if "demo_slide()" in code:  # drawing the large one takes ten seconds, and tests/demo does that
        write_file(demo_path(), small_demo(1).read_bytes())
    if "next_level_path" in code:
        ready["next_level_path"] = small_demo(2)
    if re.search(r"\bresults\b|\bscan_", code):
        scanned = request.getfixturevalue("scanned")
        shutil.copytree(scanned / "home", home)
        ready["results"] = shutil.copytree(scanned / "results", given / "results")
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for example in examples:
        example.globs |= ready
        runner.run(example)
    assert runner.failures == 0


@pytest.mark.parametrize("name", NAMES)
def test_the_docstring_has_its_sections(name):
    thing = public(name)
    sections = set(re.findall(r"^(\w+)\n-{3,}$", inspect.getdoc(thing), re.MULTILINE))
    assert "Examples" in sections
    if inspect.isclass(thing):
        assert issubclass(thing, Exception) or sections & {"Attributes", "Parameters"}
    else:
        signature = inspect.signature(thing)
        assert "Parameters" in sections or not signature.parameters.keys() - {"self"}
        gives_nothing = re.fullmatch(r"None|.*Iterator\[None\]", str(signature.return_annotation))
        assert sections & {"Returns", "Yields"} or gives_nothing


def test_a_slide_becomes_findings_in_a_few_lines(tmp_path):
    path = node_file(tmp_path / "node.tif", (300, 240, 100))
    histo.scan_to_folder(path, tmp_path / "out", only="detector", detector=green_detector(tmp_path).path)
    (finding,) = histo.find(histo.read_result(tmp_path / "out" / "node").map("detector"))
    assert finding.size_mm == pytest.approx(0.2, abs=0.01)


def test_every_listed_name_exists_and_no_other():
    assert all(callable(getattr(histo, name)) for name in histo.__all__)
    assert not hasattr(histo, "misspelt")
