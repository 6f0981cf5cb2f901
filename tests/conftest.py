import os
import shutil
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# No test reads the user's keyring, or asks a cloud machine for its credentials.
os.environ |= {"PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring", "AWS_EC2_METADATA_DISABLED": "true"}

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The real tissue and scanner files, which are not part of the repository."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the real slides and patches in ../shared/data")
    return SHARED / "data"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty data folder, so that no test sees another's maps or the user's verdicts."""
    folder = tmp_path_factory.mktemp("home") / "Données"
    monkeypatch.setenv("HISTO_ANOMALY_HOME", str(folder))
    return folder


@pytest.fixture(scope="session", autouse=True)
def exported_encoders(tmp_path_factory):
    """One cache for all tests and workers, apart from the user's."""
    own = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HISTO_ANOMALY_CACHE", str((own.parent if own.name.startswith("popen") else own) / "Caché"))
        yield


@pytest.fixture
def exporting_here(monkeypatch):
    """Run the real export of second looks in this process, which spares a child the seconds of importing torch."""
    from napari_histo_anomaly.models.second_look import exported
    from napari_histo_anomaly.models.second_look.export import export

    def export_here(model, in_integers, folder):
        folder.mkdir()
        model = replace(model, path=model.path.absolute())
        with chdir(folder):
            export(model, in_integers)

    monkeypatch.setattr(exported, "_export", export_here)


@pytest.fixture(scope="session")
def pcam(shared, tmp_path_factory):
    """PatchCamelyon's validation and test patches, unzipped."""
    folder = tmp_path_factory.mktemp("pcam")
    for split in ("valid", "test"):
        shutil.unpack_archive(shared / "pcam" / f"{split}.zip", folder)
    return folder


@pytest.fixture
def command(capsys):
    """Run a `histo-anomaly` command that must succeed, and give back what it printed."""
    from napari_histo_anomaly.cli import main

    def run(*args):
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        printed = "".join(capsys.readouterr())
        assert stop.value.code == 0, printed
        return printed

    return run


@pytest.fixture(scope="session")
def small_demo(tmp_path_factory):
    """Gives the small demo slide of a level. Level 3 is the keratin stain."""
    from napari_histo_anomaly.demo import write_demo_slide

    folder = tmp_path_factory.mktemp("levels")

    def path_of(level):
        if not (path := folder / f"demo-L{level}.tif").exists():
            write_demo_slide(path, small=True, level=level)
        return path

    return path_of


@pytest.fixture(scope="session")
def orthanc(tmp_path_factory):
    """A real DICOMweb archive on loopback, which all tests share."""
    from tests import orthanc

    if reason := orthanc.why_not():
        pytest.skip(reason)
    with orthanc.running(tmp_path_factory.mktemp("orthanc")) as archive:
        yield archive


@pytest.fixture
def relay(orthanc):
    """A `Server` that passes requests on to Orthanc, unless it is told to fail."""
    from tests.servers import serving

    with serving(None) as server:
        server.file = orthanc.answer
        yield server
