"""The review page, opened from the disk in Chromium."""

import base64
import io
import os
import shutil
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image

import vidkit
from tests.motion.footage import record, table, with_beep
from tests.motion.pages import browser, made_up_page
from tests.motion.test_bursts import photo, visit
from tests.workbench.browser import PATIENCE_MS
from vidkit.testing import numbered_video, read_number
from vidkit.video.cutting import Cutter

ODD = "a#1 100%25 it's & é猫" + ' "?<img src=x onerror=alert(1)><script>' * (os.name != "nt")
PLAYS = "() => document.querySelector('.current video')?.currentTime > 0.2"


@pytest.fixture(scope="module")
def chromium():
    with browser() as launched:
        yield launched


@pytest.fixture
def page(chromium):
    page, faults = chromium.new_page(offline=True, viewport={"width": 1280, "height": 800}), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r))
    yield page
    page.close()
    assert not faults


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """Beside its sources, a review without clips; and one with clips, moved away."""
    top = tmp_path_factory.mktemp("page")
    (folder := top / "night" / ODD).mkdir(parents=True)
    silent = record(top / "silent.mp4", [(1, 3)])
    with_beep(silent, folder / f"{ODD}_20261225_235800.mp4", 2)
    record(folder / "old_20261225_235900.avi", [(1, 3)], codec="mpeg4")
    record(folder / "brief.mp4", [(2, 2.2)])
    (folder / "broken.mp4").write_text("no video")
    vidkit.run_batch("motion", top / "night", top / "plain", workers=1, progress=False)
    shutil.copytree(top / "plain", top / "cut")
    job = {"name": "motion", "review_clips": True}
    vidkit.run_batch(job, top / "night", top / "cut", workers=1, progress=False)
    shutil.move(top / "cut", top / "far/away #1")
    return top


def shown(page):
    return page.eval_on_selector_all(".event", "all => all.map(e => +e.id.slice(6))")


def test_a_moved_review_plays_on_a_phone(night, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((night / "far/away #1/index.html").as_uri())
    assert page.locator(".failed li", has_text="broken.mp4").is_visible()
    assert page.locator(".doubtful li", has_text="brief.mp4").is_visible()
    assert f"{ODD}/{ODD}_20261225_235800.mp4" in page.locator("#event-1").text_content()
    for number in (1, 2):
        page.locator(f"#event-{number} a").scroll_into_view_if_needed()
        page.wait_for_function(f"document.querySelector('#event-{number} img').naturalWidth")
        page.click(f"#event-{number} a")
        page.wait_for_function(PLAYS)
        heard = page.evaluate("document.querySelector('video').webkitAudioDecodedByteCount")
        assert bool(heard) == (number == 1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_without_clips_the_source_plays_or_the_page_says_what_to_do(night, page):
    page.goto((night / "plain/index.html").as_uri())
    page.click("#event-1 a")
    page.wait_for_function("document.querySelector('video').currentTime > 1.2")
    assert page.evaluate("document.querySelector('video').played.start(0)") == pytest.approx(1)
    page.keyboard.press("ArrowRight")
    assert "--review-clips" in page.locator("#event-2 [role=alert]").text_content()
    assert page.locator("#event-2 img").is_visible()


@pytest.mark.parametrize("has_sound", [False, True])
def test_a_copied_clip_starts_at_its_first_frame(page, tmp_path, has_sound):
    source = numbered_video(tmp_path / "a.mp4")
    source = with_beep(source, tmp_path / "a.mov", 2, "pcm_alaw") if has_sound else source
    with Cutter(None, lambda frame: None) as cutter:
        cutter.write_clip(tmp_path / "clip.mp4", [cutter.cut(vidkit.Entry(source), 47 / 30, 3)])
    first_frame = """async (data) => {
        const video = document.body.appendChild(document.createElement("video"));
        video.src = `data:video/mp4;base64,${data}`;
        await new Promise((done) => video.requestVideoFrameCallback(done));
        const canvas = document.createElement("canvas");
        canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
        return [canvas.toDataURL().split(",")[1], video.duration];
    }"""
    clip = base64.b64encode((tmp_path / "clip.mp4").read_bytes()).decode()
    picture, seconds = page.evaluate(first_frame, clip)
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(picture))).convert("RGB"))
    assert (read_number(pixels), seconds) == (47, pytest.approx(43 / 30, abs=0.03))


def test_an_event_far_down_the_page_is_brought_into_view(page, tmp_path):
    from playwright.sync_api import expect

    page.goto(made_up_page(tmp_path, 600, cameras=1).as_uri())
    width = page.locator("canvas").bounding_box()["width"]
    page.locator("canvas").click(position={"x": 0.9 * width, "y": 20})
    page.wait_for_function(PLAYS)
    expect(page.locator(".current video")).to_be_in_viewport(ratio=0.99)


def test_filters_keys_and_the_timeline(page, tmp_path):
    page.goto(made_up_page(tmp_path, 120).as_uri())
    page.select_option("[name=label]", "dog")
    page.select_option("[name=camera]", label="camera 1")
    page.select_option("[name=day]", "2026-12-26")
    assert shown(page) == list(range(64, 121, 6))
    page.fill("[name=seconds]", "9")
    assert shown(page) == [70, 100]
    page.locator("[name=seconds]").blur()
    for key, number in [("j", 70), ("ArrowRight", 100), ("j", 100), ("ArrowLeft", 70)]:
        page.keyboard.press(key)
        assert page.get_attribute(".current", "id") == f"event-{number}"
    page.fill("[name=score]", "0.9")
    assert (shown(page), page.locator("video").count()) == ([], 0)
    page.click("[type=reset]")
    page.wait_for_function("document.querySelectorAll('.event').length === 120")

    page.locator("canvas").scroll_into_view_if_needed()
    area = page.locator("canvas").bounding_box()
    page.mouse.move(area["x"] + area["width"] * 29.5 / 120, area["y"] + 20)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] * 39.5 / 120, area["y"] + 20)
    page.mouse.up()
    assert shown(page) == list(range(31, 41))
    page.locator("canvas").click(position={"x": area["width"] * 0.55, "y": 60})
    assert page.get_attribute(".current", "id") == "event-36"


def test_doubts_are_shown_whatever_the_verdict_and_names_stay_text(page, tmp_path):
    (folder := tmp_path / "in").mkdir()
    record(folder / f"={ODD}.mp4", [(0.5, 2), (4, 4.2)], seconds=6)
    record(folder / "brief.mp4", [(2, 2.2)])
    vidkit.run_batch("motion", folder, tmp_path / "out", workers=1, progress=False)
    verdicts = {row["source"]: row["verdict"] for row in table(tmp_path / "out/sources.csv")}
    assert verdicts == {f"'={ODD}.mp4": "motion", "brief.mp4": "doubtful"}
    rows = table(tmp_path / "out/doubts.csv")
    assert sorted(row["source"] for row in rows) == sorted(verdicts)

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "out/index.html").as_uri())
    for row, figure in zip(rows, page.locator("#doubts figure").all(), strict=True):
        name = row["source"].removeprefix("'")
        assert figure.text_content() == f"{row['reason']}{row['doubt']}. {name}"
        path, start = figure.locator("a").get_attribute("href").split("#t=")
        assert path == f"../in/{quote(name)}"
        assert float(start) == pytest.approx(2 if name == "brief.mp4" else 4, abs=0.1)
        figure.scroll_into_view_if_needed()
        page.wait_for_function(
            "img => img.naturalWidth", arg=figure.locator("img").element_handle()
        )
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_last_of_many_doubts_is_reached(page, tmp_path):
    from playwright.sync_api import expect

    page.goto(made_up_page(tmp_path, 200, doubts=200).as_uri())
    page.eval_on_selector("#doubts > div", "strip => strip.scrollTo(strip.scrollWidth, 0)")
    last = page.locator("#doubts figure").last
    expect(last).to_be_in_viewport(ratio=0.99)
    assert last.text_content().endswith("(score 0.00).200. 0.mp4")


def test_bursts_are_named_by_their_photos_and_open_them(page, tmp_path):
    visit(tmp_path / "in", 0, first=1)
    photo(tmp_path / "in/IMG_0007.JPG", 600, model="another")
    vidkit.run_batch("motion", tmp_path / "in", tmp_path / "out", workers=1, progress=False)
    page.goto((tmp_path / "out/index.html").as_uri())
    assert "in IMG_0007.JPG" in page.locator("#doubts figure").text_content()
    for link in ("#doubts a", ".doubtful a"):
        assert page.get_attribute(link, "href") == "../in/IMG_0007.JPG"
    page.keyboard.press("j")
    card = page.locator(".current")
    assert "4 photos" in card.text_content()
    assert "IMG_0002.JPG to IMG_0005.JPG" in card.text_content()
    assert card.locator("video, [role=alert]").count() == 0
    card.locator("a").click()
    page.wait_for_url("**/in/IMG_000{2,3,4,5}.JPG")
