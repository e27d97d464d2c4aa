"""Query strings: they tell sources apart, reach the server, and are never shown."""

import numpy as np
import pytest

import vidkit
from tests.embed.fakes import Numbers
from tests.sources.test_faces import JOB, all_bytes
from vidkit.errors import OptionError, OverwriteError, VidkitWarning
from vidkit.testing import numbered_video


@pytest.fixture
def run(tmp_path):
    def run(sources, job=JOB, **options):
        return vidkit.run_batch(
            job, sources, tmp_path / "out", workers=1, progress=False, **options
        )

    return run


@pytest.fixture
def signed(server):
    """Gives the URL `get.mp4?QUERY` for the video of so many frames."""

    def signed(query, frames):
        if not (path := server.folder / f"{frames}.mp4").exists():
            numbered_video(path, frames)
        server.aliases[f"/get.mp4?{query}"] = f"/{frames}.mp4"
        return f"{server.url}/get.mp4?{query}"

    return signed


def lengths(records, out):
    """Of the videos that the outputs were made from. The last clip ends in the last 8 frames."""
    ends = (vidkit.load_result(out / each.output).indices.max() for each in records)
    return sorted((end // 8 + 1) * 8 for end in ends)


@pytest.mark.parametrize("name", ["st", "token"])
def test_different_urls_are_different_sources(run, signed, tmp_path, name):
    urls = [signed(f"{name}=secret{frames}", frames) for frames in (8, 16)]
    summary = run([*urls, urls[0]])
    assert lengths(summary.done, summary.folder) == [8, 16]
    assert len(run(urls[::-1]).already_done) == 2
    assert b"secret" not in all_bytes(tmp_path / "out")


def test_urls_that_are_signed_again_keep_the_outputs_of_their_content(run, signed):
    first = run([signed("token=a", 8), signed("token=b", 16)])
    again = run([signed("token=a", 24), signed("token=c", 16), signed("token=d", 8)])
    assert again.already_done == first.done
    assert lengths(again.done, again.folder) == [24]
    assert lengths(first.done, first.folder) == [8, 16]


def test_two_signatures_of_one_video_are_two_sources(run, signed):
    urls = [signed("token=a", 8), signed("token=b", 8)]
    assert len(set(run(urls).outputs)) == 2
    assert len(run(urls).already_done) == 2


@pytest.mark.parametrize("job", ["motion", "pack", {"name": "audit", "peers": False}])
def test_a_report_covers_urls_with_one_address(run, signed, job):
    urls = [signed("token=a", 8), signed("token=b", 16)]
    assert len(run(urls, job).done) == len(run(urls, job).already_done) == 2


def test_a_start_time_is_a_signature_only_in_azures_form(run, signed):
    run(signed("st=10", 8))
    with pytest.raises(OverwriteError, match="would replace it"):
        run(signed("st=20", 16))
    one, again = (vidkit.Entry(f"https://127.0.0.1/a.mp4?st={n}&sp=r&sig={n}") for n in "12")
    assert one.address == again.address == "https://127.0.0.1/a.mp4"


def test_each_url_of_a_list_is_checked_on_its_own(server):
    server.interrupt = lambda path: path.endswith("token=b") and (404, {})
    rows = [(f"{server.url}/a.mp4?token={token}", token) for token in "ab"]
    with pytest.warns(VidkitWarning, match="1 of 2 sources are missing"):
        assert [each.labels for each in vidkit.read_list(rows, missing="skip")] == [("a",)]


@pytest.mark.parametrize(
    "text",
    [
        "a.mp4?sig=hunter2 1\ngone.mp4?sig=hunter2 2\ntar://run/a.mp4::plain.tar?sig=hunter2 3",
        "path,label\na.mp4?sig=hunter2,1\ngone.mp4?sig=hunter2,2\nplain.tar?sig=hunter2,3",
    ],
)
def test_a_row_under_a_url_root_may_be_signed(run, server, video, tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    server.secret = "?sig=hunter2"
    summary = run(tmp_path / "list.csv", root=f"{server.url}/?sig=other")
    assert [each.name for each in summary.done] == ["a.mp4", "plain.tar/run/a.mp4"]
    assert [(each.name, each.status) for each in summary.failed] == [("gone.mp4", "missing")]
    expected = vidkit.sample_clips(video, sampler="tsn").data
    assert all(np.array_equal(vidkit.load_result(e).data, expected) for e in summary.outputs)
    assert b"hunter2" not in all_bytes(tmp_path / "out") + summary.summary().encode()
    entries = vidkit.read_list(tmp_path / "list.csv", root=server.url, missing="keep")
    assert "hunter2" not in str([dict(each.columns) for each in entries])


@pytest.mark.parametrize(
    "job",
    [
        {"name": "embed", "model": "URL"},
        {"name": "embed", "sound_model": "URL"},
        {"name": "embed", "model": "r2plus1d_18", "weights": "URL"},
        {"name": "motion", "detector": "URL"},
    ],
)
def test_a_model_at_a_url_is_refused_without_its_secret(run, video, job):
    url = "https://ann:hunter2@127.0.0.1/m.onnx?sig=hunter2"
    with pytest.raises(OptionError, match=r"https://127\.0\.0\.1/m\.onnx") as caught:
        run(video, {name: url if each == "URL" else each for name, each in job.items()})
    assert "hunter2" not in str(caught.value)


def test_a_plugins_model_at_a_signed_url_stays_secret_and_resumes(run, video, own_registry):
    @vidkit.register
    class Hosted(Numbers):
        """Stands for a model that is fetched from a URL."""

        name = "hosted"

        location: str
        """The URL."""

        @classmethod
        def claims(cls, location):
            return location.startswith("https://")

    def job(query):
        return {"name": "embed", "model": f"https://127.0.0.1/model?{query}"}

    summary = run(video, job("id=1&sig=hunter2"))
    assert len(summary.done) == len(run(video, job("id=1&sig=hunter3")).already_done) == 1
    assert b"hunter" not in all_bytes(summary.folder)
    with pytest.raises(OverwriteError, match="model was") as caught:
        run(video, job("id=2&sig=hunter2"))
    assert "hunter" not in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "a.mp4?sig=hunter2 3",
        "path\na.mp4?sig=hunter2",
        "path,start_seconds\na.mp4,http://127.0.0.1/a.mp4?sig=hunter2",
    ],
)
def test_a_token_in_the_wrong_place_is_refused_and_not_shown(tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(vidkit.errors.SourceError, match="line") as refused:
        vidkit.read_list(tmp_path / "list.csv")
    assert "hunter2" not in str(refused.value)
