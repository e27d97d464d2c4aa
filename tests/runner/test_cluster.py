import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from tests.runner.moody import arrays, dataset, install, is_gone, openings, run_vidkit, wait_until
from tests.runner.summing import Captions, Summing, chain, sums, write
from tests.runner.test_batches import RANDOM
from vidkit import run_batch
from vidkit.errors import PluginError, UnavailableError

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster(ExitStack):
    """A scheduler and workers, each a process of its own, as `dask` starts them."""

    def start(self, folder):
        file = folder / "scheduler.json"
        (hidden := folder / "hidden/vidkit").mkdir(parents=True)
        (hidden / "__init__.py").write_text("raise ImportError('The scheduler has no vidkit.')")
        bare = os.environ | {"PYTHONPATH": str(hidden.parent), "PYTHONSAFEPATH": "1"}
        self.scheduler = self._dask("scheduler", "--port", "0", "--scheduler-file", file, env=bare)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = distributed.Client(self.address, set_as_default=False)
        self.callback(self.client.close, timeout=5)
        return self

    def add_worker(self, environment):
        count = len(self.client.nthreads())
        worker = self._dask("worker", self.address, "--nthreads", "1", env=environment)
        self.client.wait_for_workers(count + 1, timeout=120)
        return worker

    def _dask(self, *words, **options):
        command = [sys.executable, "-m", "dask", *words, *LOOPBACK]
        process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **options)
        self.callback(kill_with_children, process)
        return process


def kill_with_children(process):
    if process.poll() is None:
        children = psutil.Process(process.pid).children()
        process.kill()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
    process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with Cluster() as cluster:
        cluster.start(folder)
        for _ in range(2):
            cluster.add_worker(install(folder))
        yield cluster


def test_the_command_gives_what_a_local_run_gives(tmp_path, plugin, cluster):
    data = dataset(tmp_path / "data", a=1, b="crash", c=3, e="bad", f=6)
    stuck = dataset(tmp_path / "stuck", d="hang")
    hung = run_batch("clips", stuck, tmp_path / "hung", scheduler=cluster.client, timeout_seconds=1)
    assert [record.status for record in hung.failed] == ["hung"]
    for out, place in (("local", []), ("dask", ["--scheduler", cluster.address])):
        words = ["--sampler", "tsn", "--sampler-train", *place]
        result = run_vidkit("clips", data, "--out", tmp_path / out, *words, env=plugin)
        assert "3 done, 1 crashed, 1 failed" in result.stdout, result.stderr
    assert arrays(tmp_path / "dask") == arrays(tmp_path / "local")
    manifests = [(tmp_path / out / "manifest.csv").read_text() for out in ("dask", "local")]
    assert manifests[0] == manifests[1]
    assert is_gone(openings(data, "f")[1]["pid"])


def test_a_rows_columns_reach_the_job(tmp_path, plugin, cluster):
    (tmp_path / "a.txt").touch()
    (tmp_path / "list.csv").write_text("path,caption,age\na.txt,a dog,3\n")
    for out, place in (("local", {}), ("dask", {"scheduler": cluster.client})):
        [output] = run_batch(Captions(), tmp_path / "list.csv", tmp_path / out, **place).outputs
        assert output.read_text() == "{'path': 'a.txt', 'caption': 'a dog', 'age': 3}"


def test_tasks_in_flight_are_bounded_and_a_killed_worker_costs_nothing(tmp_path, plugin, cluster):
    moods = {f"v{number:02}": "wait" for number in range(12)}
    data = dataset(tmp_path / "data", **moods)
    with ThreadPoolExecutor() as pool:
        batch = pool.submit(run_batch, RANDOM, data, tmp_path / "dask", scheduler=cluster.client)
        try:
            wait_until(lambda: len(busy(data, moods)) == 2)
            count = cluster.client.run_on_scheduler(
                lambda dask_scheduler: len(dask_scheduler.tasks)
            )
            child = busy(data, moods)[0]
            psutil.Process(child).parent().kill()
            wait_until(lambda: is_gone(child))
        finally:
            for name in moods:
                (data / f"{name}.go").touch()
        assert len(batch.result().done) == 12
    assert count <= 4
    run_batch(RANDOM, data, tmp_path / "local")
    assert arrays(tmp_path / "dask") == arrays(tmp_path / "local")
    assert cluster.client.status == "running"


def busy(data, names):
    return [opening["pid"] for name in names for opening in openings(data, name)]


def test_a_worker_without_the_plugin_is_named_and_a_lost_scheduler_ends_the_run(
    tmp_path, plugin, monkeypatch
):
    data = dataset(tmp_path / "data", a="wait")
    with Cluster() as cluster, ThreadPoolExecutor() as pool:
        bare = cluster.start(tmp_path).add_worker(os.environ)
        [address] = cluster.client.nthreads()
        with pytest.raises(PluginError, match=f"{address} lacks the plugin vidkit-moody"):
            run_batch("clips", data, tmp_path / "out", scheduler=cluster.address)
        assert not openings(data, "a")

        kill_with_children(bare)
        wait_until(lambda: not cluster.client.nthreads())
        cluster.add_worker(plugin)
        monkeypatch.setattr("vidkit.runner.cluster._CONNECT_SECONDS", 3)
        batch = pool.submit(run_batch, "clips", data, tmp_path / "out", scheduler=cluster.address)
        wait_until(lambda: openings(data, "a"))
        cluster.scheduler.kill()
        with pytest.raises(UnavailableError, match="scheduler is gone"):
            batch.result(timeout=100)


def test_a_scheduler_that_does_not_answer(tmp_path, numbered, monkeypatch):
    monkeypatch.setattr("vidkit.runner.cluster._CONNECT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(UnavailableError, match=f"No Dask scheduler answers at {address}"):
            run_batch("clips", numbered, tmp_path, scheduler=address)


def test_an_adaptive_cluster_starts_its_workers_for_a_batch(tmp_path, numbered):
    options = {"n_workers": 0, "processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    options |= {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(threads_per_worker=1, **options) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        with distributed.Client(cluster, set_as_default=False) as client:
            assert len(run_batch("clips", numbered, tmp_path, scheduler=client).done) == 1


def test_a_chain_runs_side_by_side_and_its_links_come_back(tmp_path, cluster):
    def run():
        return run_batch(Summing(reach=1), data, tmp_path / "out", scheduler=cluster.client)

    chain(data := tmp_path / "data", "a", "b", "c", "crash", "d")
    assert sums(run()) == ["a", "ab", "bc"]
    write(data / "000.mp4", "meet")
    write(data / "001.mp4", "meet")
    assert sums(run()) == ["meet", "meetmeet", "meetc", "d"]
