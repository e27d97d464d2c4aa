"""What `vidkit review` serves, and the decisions that it keeps."""

import csv
import io
import shutil
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
import requests
from PIL import Image

import vidkit
from tests.motion.footage import record, table
from tests.review.serving import review
from tests.runner.moody import run_vidkit
from tests.sources.finding import entries_of
from vidkit.errors import SourceError
from vidkit.testing import numbered_video, read_number

ROWS = """path,label,start_frame,frame_count,caption
a.mp4,run,40,21,=first
old.avi,run,,,"two, with a comma"
a.mp4,hop,40,21,the same frames again
gone.mp4,hop,,,
"""


@pytest.fixture
def folder(tmp_path, numbered):
    (folder := tmp_path / "data").mkdir()
    shutil.copy(numbered, folder / "a.mp4")
    numbered_video(folder / "old.avi", 100, codec="mpeg4", fps=3)
    (folder / "val.csv").write_text(ROWS)
    return folder


def numbers_in(answer):
    with av.open(io.BytesIO(answer.content)) as file:
        assert file.streams.video[0].codec_context.name == "h264"
        return [read_number(each.to_ndarray(format="rgb24")) for each in file.decode(video=0)]


def played(server, row):
    pieces = range(len(server.get("pieces", row=row).json()))
    return [numbers_in(server.get("clip", row=row, piece=each)) for each in pieces]


def test_a_row_shows_its_own_frames_and_nothing_else_is_served(folder):
    with review(folder / "val.csv") as server:
        stretch, long, _, gone = server.lists()["val"]
        picture = Image.open(io.BytesIO(server.get("thumbnail", row=stretch).content))
        assert read_number(np.asarray(picture)) == 50
        [shown] = played(server, stretch)
        assert shown[:21] == list(range(40, 61))
        pieces = played(server, long)
        assert (len(pieces), np.concatenate(pieces).tolist()) == (3, list(range(100)))
        answer = server.get("pieces", row=gone)
        assert (answer.status_code, "gone.mp4 does not exist" in answer.text) == (409, True)

        assert server.address.startswith("http://127.0.0.1:")
        for what in ("", "/clip", "/thumbnail", "/pieces", "/decisions"):
            answer = requests.get(server.address + what, {"row": stretch}, allow_redirects=False)
            assert "/login" in answer.headers["Location"]
        data = {"row": stretch, "decision": "keep", "label": ""}
        assert requests.post(f"{server.address}/decisions", data).status_code == 403
        top = server.address.removesuffix("/vidkit/review")
        for path in ("api/kernels", "api/contents", "files/val.csv", "api/terminals"):
            assert requests.get(f"{top}/{path}", headers=server.headers).status_code == 404
        assert server.get("clip", row=folder / "a.mp4").status_code == 409
        assert "val.csv" in server.get(list=folder.parent).text
    assert not (folder / "val.csv.review").exists()


def test_decisions_outlive_a_crash_an_edit_and_a_move(folder):
    with review(folder / "val.csv") as server:
        first, second, third, gone = server.lists()["val"]
        server.decide(first, "reject")
        server.decide(first, "keep", "=hop, high")
        server.decide(second, "keep")
        server.decide(second, "reject")
        server.decide(gone, "keep")
        server.decide(gone, "")
        assert server.decide(third, "perhaps").status_code == 409
        server.decide(third, "keep")
        server.process.kill()
    folder = folder.rename(folder.with_name("moved"))
    decisions = folder / "val.csv.review/decisions.csv"
    assert [
        (each.path, each.frame_range, each.labels, each.columns["caption"])
        for each in vidkit.read_list(decisions)
    ] == [
        (folder / "a.mp4", range(40, 61), ("=hop, high",), "=first"),
        (folder / "a.mp4", range(40, 61), ("hop",), "the same frames again"),
    ]
    with decisions.open(newline="") as file:
        assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)

    header, *rows = ROWS.splitlines()
    (folder / "val.csv").write_text("\n".join([header, "a.mp4,new,0,5,", *rows[::-1]]))
    with review(folder / "val.csv") as server:
        ids, decided = server.lists()["val"], server.get("decisions").json()["decided"]
        assert [decided.get(each) for each in ids] == [
            None,
            None,
            ["keep", "hop"],
            ["reject", "run"],
            ["keep", "=hop, high"],
        ]
    shutil.copy(folder / "val.csv", folder / "train.csv")
    refused = run_vidkit("review", folder / "train.csv", "--out", decisions.parent)
    assert (refused.returncode, "belongs to another list" in refused.stderr) == (2, True)


def test_two_servers_lose_none_of_each_others_decisions(folder):
    (folder / "val.csv").write_text(
        "path,start_seconds\n" + "".join(f"a.mp4,{n / 10}\n" for n in range(40))
    )
    with review(folder / "val.csv") as one, review(folder / "val.csv") as other:
        rows = one.lists()["val"]
        assert other.lists()["val"] == rows
        with ThreadPoolExecutor(4) as threads:
            threads.map(lambda server, row: server.decide(row, "keep"), [one, other] * 20, rows)
    assert len(vidkit.read_list(folder / "val.csv.review/decisions.csv")) == 40


def test_an_output_folder_keeps_its_decisions_and_a_packs_rows_play(folder, inline):
    rows = [vidkit.Entry(folder / "a.mp4", frame_range=(n, n + 6), labels=n) for n in (0, 30)]
    vidkit.pack(rows, pack := folder / "set.pack", progress=False)
    with review(pack) as server:
        [(first, second)] = server.lists().values()
        assert played(server, second) == [list(range(30, 36))]
        server.decide(first, "reject")
        with pytest.raises(SourceError, match="keeps no row"):
            vidkit.read_list(pack / "decisions.csv")
        server.decide(second, "keep")
    vidkit.pack(rows, pack, overwrite=True, progress=False)
    vidkit.run_batch("cut", pack / "decisions.csv", folder / "clips", progress=False)
    [clip] = entries_of(folder / "clips/clips.csv")
    assert (clip.labels, read_number(vidkit.open(clip)[0].pixels)) == ((30,), 30)


def test_copies_are_shown_side_by_side(folder, inline):
    copy = shutil.copy(folder / "a.mp4", folder / "b.mp4")
    rows = [vidkit.Entry(folder / "a.mp4"), vidkit.Entry(copy, frame_range=(30, 121))]
    vidkit.run_batch({"name": "audit", "peers": False}, rows, folder / "out", progress=False)
    with review(folder / "out") as server:
        [pair] = server.lists()["duplicates"]
        pictures = (server.get("thumbnail", row=pair, other=each).content for each in ("", "1"))
        assert [read_number(np.asarray(Image.open(io.BytesIO(e)))) for e in pictures] == [75, 150]


def test_a_job_without_a_list_shows_its_sources(folder, inline):
    rows = [vidkit.Entry(folder / "a.mp4", start_seconds=n, end_seconds=n + 1) for n in (1, 5)]
    vidkit.run_batch("clips", rows, folder / "out", progress=False)
    with review(folder / "out") as server:
        assert [played(server, row)[0][0] for row in server.lists()["sources"]] == [30, 150]


def test_a_decision_reaches_motions_tables_before_the_server_stops(folder, inline):
    record(folder / "card/a.mp4", [(1, 3)])
    job = {"name": "motion", "sort": "copy"}
    vidkit.run_batch(job, folder / "card", out := folder / "out", progress=False)
    with review(out) as server:
        [event] = server.lists()["events"]
        assert (
            server.get("picture", row=event).content != server.get("thumbnail", row=event).content
        )
        server.decide(event, "reject")
    assert [each["verdict"] for each in table(out / "sources.csv")] == ["empty"]
    assert (out / "by-verdict/empty/a.mp4").is_file()


def test_a_list_cannot_have_another_file_served_as_its_picture(folder):
    (folder / "out").mkdir()
    (folder / "private.jpg").write_text("private")
    rows = "path,thumbnail,vidkit_list\n../a.mp4,../private.jpg,1\n../a.mp4,hits.csv,1\n"
    (folder / "out/hits.csv").write_text(rows)
    with review(folder / "out") as server:
        for row in server.lists()["hits"]:
            assert Image.open(io.BytesIO(server.get("thumbnail", row=row).content)).size == (
                128,
                96,
            )


def test_decisions_follow_footage_that_moved_with_its_output(folder, inline):
    def shots(top):
        vidkit.run_batch("shots", top / "a.mp4", top / "out", overwrite=True, progress=False)

    shots(folder)
    with review(folder / "out") as server:
        server.decide(server.lists()["shots"][0], "keep")
    shots(moved := folder.rename(folder.with_name("moved")))
    with review(moved / "out") as server:
        assert server.lists()["shots"][0] in server.get("decisions").json()["decided"]
    assert [each.path for each in vidkit.read_list(moved / "out/decisions.csv")] == [
        moved / "a.mp4"
    ]
    refused = run_vidkit("review", moved / "val.csv", "--out", moved / "out")
    assert (refused.returncode, "keeps its own decisions" in refused.stderr) == (2, True)


def test_a_reject_from_a_page_that_is_out_of_date_covers_only_what_it_showed(folder, inline):
    def scan(**settings):
        job = {"name": "motion", **settings}
        vidkit.run_batch(job, folder / "b.mp4", folder / "out", overwrite=True, progress=False)

    record(folder / "b.mp4", [(0.5, 1.5), (4, 5.5)], seconds=6)
    scan()
    with review(folder / "out") as server:
        events, page = server.lists()["events"], server.page
        scan(merge_gap_seconds=5)
        server.lists()  # Another tab.
        server.page = page
        assert [server.decide(each, "reject").status_code for each in events] == [200, 200]
    assert [each["verdict"] for each in table(folder / "out/sources.csv")] == ["motion"]


def test_a_column_that_a_person_added_outlives_a_new_decision(folder):
    decisions = folder / "val.csv.review/decisions.csv"
    with review(folder / "val.csv") as server:
        server.decide(row := server.lists()["val"][0], "keep")
        header, line = decisions.read_text().splitlines()
        decisions.write_text(f"notes,{header}\nblurred,{line}\n")
        server.decide(row, "reject")
    assert [(e["notes"], e["decision"]) for e in table(decisions)] == [("blurred", "reject")]


def test_a_file_of_the_users_is_not_replaced(folder):
    (folder / "decisions.csv").write_text("path,decision\na.mp4,mine\n")
    refused = run_vidkit("review", folder / "val.csv", "--out", folder)
    assert (refused.returncode, "is not vidkit's" in refused.stderr) == (2, True)
