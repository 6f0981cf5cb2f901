"""These start real worker processes, on the loopback interface."""

import os
import shutil
import signal
import threading
import time

import dask.config
import psutil
import pytest
from distributed import Client, LocalCluster

from napari_histo_anomaly.batch import list_slides, read_cohort, scan_cohort
from napari_histo_anomaly.batch.cluster import ATTEMPTS, ClusterError, connect, run_each
from napari_histo_anomaly.errors import ModelError, SlideError
from tests.scanning import green_detector, node_file


@pytest.fixture
def slides(tmp_path):
    folder = tmp_path / "slides"
    node_file(folder / "benign.tif")
    node_file(folder / "a" / "node.tif", (300, 240, 50), seed=1)
    node_file(folder / "b" / "node.tif", (300, 240, 150), seed=2)
    (folder / "empty.svs").touch()
    return folder


def relative(rows, folder):
    return [row.path.relative_to(folder).as_posix() for row in rows]


def test_a_bad_slide_and_a_killed_worker_cost_no_other_slide(green, slides):
    children_before, listening, killed = set(psutil.Process().children()), set(), []

    def kill_the_workers_once(_):
        if not killed:
            children = set(psutil.Process().children()) - children_before
            killed.extend(child for child in children if "spawn_main" in " ".join(child.cmdline()))
            for process in (psutil.Process(), *killed):
                listening.update(each.laddr.ip for each in process.net_connections() if each.status == "LISTEN")
            for worker in killed:
                worker.kill()

    rows = scan_cohort(slides, slides / "results", workers=2, on_slide=kill_the_workers_once, **green)
    assert len(killed) == 2
    assert listening == {"127.0.0.1"}
    assert relative(rows, slides) == ["b/node.tif", "a/node.tif", "benign.tif", "empty.svs"]
    assert [row.status for row in rows] == ["complete"] * 3 + ["not scanned"]
    assert "empty.svs" in rows[-1].problem
    assert read_cohort(slides / "results" / "cohort.csv") == rows
    assert len(list_slides([slides, slides / "a" / "node.tif"])) == 4  # the results are not taken for slides


def test_a_rerun_on_an_existing_cluster_does_only_what_is_missing(green, slides, out, tmp_path, monkeypatch):
    def written(rows):
        return [(row.result.folder / "summary.json").stat().st_mtime_ns for row in rows]

    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as cluster, Client(cluster) as client:
        options = green | {"scheduler": cluster.scheduler_address}
        first = written(scan_cohort(slides, out, **options)[:2])
        shutil.rmtree(out / "benign")
        second = scan_cohort(slides, out, **options)
        assert [row.status for row in second] == ["complete"] * 3 + ["not scanned"]
        assert written(second[:2]) == first

        monkeypatch.chdir(tmp_path)
        green_detector(tmp_path, "retrained", gain=5.0)
        scan_cohort(slides / "a", out, **options | {"detector": "retrained.json"})
        rows = read_cohort(out / "cohort.csv")
        names = [row.result and row.result.summary.models["detector"].name for row in rows]
        assert names == ["green", "retrained", "green", None]
        assert len(client.nthreads()) == 1  # a cluster that was joined stays up


def test_a_slide_that_kills_every_worker_is_given_up_alone(tmp_path):
    def job(path, seat):
        if path.name == "poison":
            with path.open("a", encoding="utf-8") as attempts:
                attempts.write("x")
            os._exit(1)
        signal.raise_signal(signal.SIGINT)  # Ctrl-C is for the program that started the workers
        return seat.gpu_slot

    with connect(2, None) as client:
        outcomes = dict(run_each(client, job, [tmp_path / name for name in ("poison", "a", "b", "c")]))
    assert isinstance(outcomes.pop(tmp_path / "poison"), ClusterError)
    assert (tmp_path / "poison").read_text(encoding="utf-8") == "x" * ATTEMPTS
    assert len(outcomes) == 3
    assert outcomes[tmp_path / "a"] == 1


def test_a_scheduler_that_goes_away_is_explained(tmp_path):
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "2s"}),
        LocalCluster(n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None) as cluster,
        connect(1, cluster.scheduler_address) as client,
    ):
        hang_up = threading.Timer(0.2, cluster.sync, [cluster.scheduler.close])
        hang_up.start()
        with pytest.raises(ClusterError, match="scheduler is gone"):
            list(run_each(client, lambda *_: time.sleep(1), [tmp_path]))
        hang_up.join()


def test_a_wrong_scheduler_is_explained_and_the_table_shows_nothing_as_done(green, slides, out):
    with pytest.raises(ClusterError, match="tcp://HOST:PORT"):
        scan_cohort(slides, out, scheduler="pigeon://nowhere", **green)
    assert [row.status for row in read_cohort(out / "cohort.csv")] == ["not scanned"] * 4


def test_mistakes_stop_a_cohort_before_any_worker_starts(slides, out, tmp_path):
    with pytest.raises(ModelError, match="no model"):
        scan_cohort(slides, out, detector="misspelt")
    (tmp_path / "nothing").mkdir()
    with pytest.raises(SlideError, match="no slides"):
        scan_cohort(tmp_path / "nothing", out, only="detector")
