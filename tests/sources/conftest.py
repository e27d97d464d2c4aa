import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest

from tests.servers import serving
from vidkit.sources.places import remote
from vidkit.testing import numbered_video


@pytest.fixture(autouse=True)
def scratch(monkeypatch):
    """The folder for temporary files. Tries follow each other at once."""
    monkeypatch.setattr(remote, "PAUSES_SECONDS", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # Not in `tmp_path`, which is too long a path for the socket that torch's workers make here.
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    return numbered_video(tmp_path_factory.mktemp("video") / "a.mp4", 60)


@pytest.fixture
def folder(tmp_path, video):
    """`a.mp4`, also as `run/a.mp4` in each kind of archive."""
    (folder := tmp_path / "data").mkdir()
    shutil.copy(video, folder)
    for name, mode in ("plain.tar", "w"), ("packed.tar.gz", "w:gz"):
        with tarfile.open(folder / name, mode) as archive:
            archive.add(video, "./run/a.mp4")
    for name, method in ("plain.zip", zipfile.ZIP_STORED), ("packed.zip", zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(folder / name, "w", method) as archive:
            archive.write(video, "run/a.mp4")
    return folder


@pytest.fixture
def server(folder):
    with serving(folder) as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    """The bucket `videos` of a local S3 server."""
    s3fs, moto = pytest.importorskip("s3fs"), pytest.importorskip("moto.server")
    server = moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        patch.setenv("no_proxy", "127.0.0.1")
        s3fs.S3FileSystem.clear_instance_cache()
        system = s3fs.S3FileSystem()
        system.mkdir("videos")
        yield system
    server.stop()
