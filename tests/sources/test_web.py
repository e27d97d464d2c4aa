"""Web servers that are busy, drop connections, redirect and ask for credentials."""

import base64
import random
import time

import fsspec
import pytest

import vidkit
from tests.servers import serving
from tests.sources.test_places import read_all
from vidkit.errors import SourceError


def read(url):
    return read_all(vidkit.Entry(url))


def basic(login):
    return f"Basic {base64.b64encode(login.encode()).decode()}"


@pytest.fixture
def slept(monkeypatch):
    """The pauses that were asked for. None is waited out."""
    monkeypatch.setattr(time, "sleep", (pauses := []).append)
    return pauses


@pytest.mark.parametrize(("asked", "waited"), [("7", 7), ("86400", 60), ("soon", 0)])
def test_a_busy_server_is_given_the_time_it_asks_for(server, video, slept, asked, waited):
    def interrupt(path):
        is_busy = sum(slept) < waited or len(server.requests) == 1
        return is_busy and (429, {"Retry-After": asked})

    server.interrupt = interrupt
    assert read(f"{server.url}/a.mp4") == video.read_bytes()
    assert sum(slept) == waited


def test_a_server_that_stays_busy_is_an_error_and_logs_no_secret(server, slept, caplog):
    server.interrupt = lambda path: (503, {})
    with pytest.raises(SourceError, match=r"says 503.*Try again later"):
        read(f"{server.url}/a.mp4?sig=hunter2")
    assert len(server.requests) == 6
    assert "hunter2" not in caplog.text


def test_tries_go_on_while_each_brings_data(server, slept):
    (server.folder / "noise").write_bytes(data := random.Random(0).randbytes(1_000_000))
    server.most_bytes = 30_000
    assert read(f"{server.url}/noise") == data
    assert server.sent_bytes < 1.01 * len(data)
    assert not any(slept)


@pytest.mark.parametrize("prefix", ["", "simplecache::"])
def test_configured_headers_stay_with_their_origin(server, video, monkeypatch, prefix):
    headers = {"X-Api-Key": "hunter2", "User-Agent": "lab"}
    monkeypatch.setitem(fsspec.config.conf, "http", {"headers": headers})
    with serving(server.folder) as other:
        moves = {"/old.mp4": "/new.mp4", "/new.mp4": f"{other.url}/a.mp4"}
        server.interrupt = lambda path: (302, {"Location": moves[path]})
        assert read(f"{prefix}{server.url}/old.mp4") == video.read_bytes()
    assert {each["X-Api-Key"] for each in server.requests} == {"hunter2"}
    assert {(each["X-Api-Key"], each["User-Agent"]) for each in other.requests} == {(None, "lab")}
    assert all(each["Range"] for each in other.requests)


def test_netrc_serves_only_where_no_login_is_given(server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login guest password guest\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    server.interrupt = lambda path: path == "/old.mp4" and (302, {"Location": "/a.mp4"})

    def logins(url):
        server.requests.clear()
        read(f"{url}/old.mp4")
        return {each["Authorization"] for each in server.requests}

    assert logins(server.url) == {basic("guest:guest")}
    assert logins(server.url.replace("//", "//ann:p%2Fss@")) == {basic("ann:p/ss")}
    monkeypatch.setitem(fsspec.config.conf, "http", {"headers": {"authorization": "Bearer 1"}})
    assert logins(server.url) == {"Bearer 1"}


def test_scattered_reads_fetch_little_and_a_long_one_takes_few_requests(server):
    (server.folder / "noise").write_bytes(data := random.Random(0).randbytes(20_000_000))
    with vidkit.Entry(f"{server.url}/noise").open_bytes() as file:
        for start in range(0, len(data), 2_000_000):
            file.seek(start)
            assert file.read(100) == data[start : start + 100]
        assert server.sent_bytes < 200_000
        server.requests.clear()
        file.seek(0)
        assert b"".join(iter(lambda: file.read(32_768), b"")) == data
    assert len(server.requests) < 40
    assert server.sent_bytes < 1.02 * len(data)


@pytest.mark.parametrize("name", ["long.mp4", "get"])
def test_choosing_a_decoder_fetches_little(server, video, own_registry, name):
    @vidkit.register
    class Declining(vidkit.Decoder):
        """Claims every source, and reads none."""

        name = "declining"

        @classmethod
        def claims(cls, source):
            return True

        def open(self, source, progress=None):
            raise SourceError("chosen")

        open_entry = open

    (server.folder / name).write_bytes(video.read_bytes() + bytes(2_000_000))
    with pytest.raises(SourceError, match="chosen"):
        vidkit.open(f"{server.url}/{name}")
    assert server.sent_bytes < 80_000
