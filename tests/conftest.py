from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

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
