"""fsspec's file systems, and its prefixes for caching."""

import os
import subprocess
import sys

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import vidkit
from tests.sources.test_places import read_all

MIXED_LIST = """
import sys, vidkit
rows = [(f"{top}/{name}.mp4", 0) for name in "abcdefgh" for top in sys.argv[1:]]
entries = vidkit.read_list(rows, missing="skip")
print(*(len(each.open_bytes().read()) for each in entries))
"""


@pytest.mark.slow
def test_a_list_of_several_schemes_is_read_in_a_new_process(server, video):
    command = [sys.executable, "-c", MIXED_LIST, server.url, f"local://{server.folder}"]
    for _ in range(4):  # Threads race only in some runs.
        assert subprocess.check_output(command).split() == [b"%d" % video.stat().st_size] * 2


@pytest.mark.parametrize("origin", ["http", "file"])
@pytest.mark.parametrize("cache", ["simplecache", "filecache", "blockcache"])
@pytest.mark.parametrize("is_kept", [False, True])
def test_a_cache_follows_its_origin(server, tmp_path, monkeypatch, cache, origin, is_kept):
    if is_kept:
        monkeypatch.setitem(fsspec.config.conf, cache, {"cache_storage": str(tmp_path / "kept")})
    top = server.url if origin == "http" else f"file://{server.folder}"
    entry, stamps = vidkit.Entry(f"{cache}::{top}/noise"), set()
    for time, data in enumerate([b"1" * 100_000, b"2" * 100_000], 1):
        (server.folder / "noise").write_bytes(data)
        os.utime(server.folder / "noise", (time, time))
        assert read_all(entry) == data
        stamps.add(entry.state().stamp)
        server.sent_bytes = 0
        assert read_all(entry) == data
        assert server.sent_bytes < 10_000
    assert len(stamps) == 2
    kept = {each.read_bytes() for each in tmp_path.glob("kept/*")}
    assert (data in kept) == (is_kept and cache != "blockcache")


@pytest.mark.parametrize("key", ["modificationTime", "modifiedTime", "Last-Modified"])
def test_a_time_of_modification_is_part_of_the_stamp(monkeypatch, key):
    info = {"name": "/a.mp4", "type": "file", "size": 5, key: 1, "accessTime": 1}
    monkeypatch.setattr(MemoryFileSystem, "info", lambda self, path: info)
    state = vidkit.Entry("memory://a.mp4").state
    before = state()
    info["accessTime"] = 2
    assert state() == before
    info[key] = 2
    assert state() != before
