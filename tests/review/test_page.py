"""The review page in Chromium, from the disk and from its server."""

import base64
import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image

import vidkit
from tests.motion.footage import record, table, with_beep
from tests.motion.test_bursts import photo, visit
from tests.review.made_up import made_up_page
from tests.review.serving import browser, review
from tests.workbench.browser import PATIENCE_MS
from vidkit.testing import numbered_video, read_number
from vidkit.video.cutting import Cutter

ODD = "a#1 100%25 it's & é猫" + ' "?<img src=x onerror=alert(1)><script>' * (os.name != "nt")
PLAYS = "() => document.querySelector('.current video')?.currentTime > 0.2"
PICTURES = "[...document.querySelectorAll('article img')].every(each => each.naturalWidth)"
QUIETLY = {"workers": 1, "progress": False}


@pytest.fixture(scope="module")
def chromium():
    with browser() as launched:
        yield launched


@pytest.fixture
def page(chromium):
    page, faults = chromium.new_page(viewport={"width": 1280, "height": 800}), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    near = ("file:", "data:", "http://127.0.0.1:")
    page.on("request", lambda r: r.url.startswith(near) or faults.append(r))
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
    vidkit.run_batch("motion", top / "night", top / "plain", **QUIETLY)
    shutil.copytree(top / "plain", top / "cut")
    job = {"name": "motion", "review_clips": True}
    vidkit.run_batch(job, top / "night", top / "cut", **QUIETLY)
    shutil.move(top / "cut", top / "far/away #1")
    return top


def shown(page):
    return page.eval_on_selector_all("article", "all => all.map(e => +e.dataset.row.split(' ')[1])")


def current(page):
    return page.get_attribute(".current", "data-row")


def tab(page, text):
    page.locator("#tabs button", has_text=text).click()


def click_timeline(page, share, lane=0):
    canvas = page.locator("canvas:visible")
    canvas.click(position={"x": share * canvas.bounding_box()["width"], "y": 25 + 38 * lane})


def test_a_moved_review_plays_on_a_phone(night, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((night / "far/away #1/index.html").as_uri())
    assert f"{ODD}/{ODD}_20261225_235800.mp4" in page.locator("article").first.text_content()
    page.wait_for_function(PICTURES)
    for number, card in enumerate(page.locator("article").all()):
        card.click()
        page.wait_for_function(PLAYS)
        heard = page.evaluate("document.querySelector('video').webkitAudioDecodedByteCount")
        assert bool(heard) == (number == 0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for verdict, name in (("1 failed", "broken.mp4"), ("1 doubtful", "brief.mp4")):
        tab(page, verdict)
        assert name in page.locator("article").text_content()


def test_without_clips_the_source_plays_or_the_page_says_what_to_do(night, page):
    page.goto((night / "plain/index.html").as_uri())
    page.keyboard.press("j")
    page.wait_for_function("document.querySelector('video')?.currentTime > 1.2")
    assert page.evaluate("document.querySelector('video').played.start(0)") == pytest.approx(1)
    page.keyboard.press("ArrowRight")
    assert "--review-clips" in page.locator(".current [role=alert]").text_content()
    assert page.locator(".current img").is_visible()


def test_an_event_over_two_files_plays_on_without_a_clip(page, tmp_path):
    for first in (0, 4):
        record(tmp_path / f"in/gate_20261225_23580{first}.mp4", [(3, 5.5)], first=first)
    job = {"name": "motion", "join": True, "review_clips": False}
    vidkit.run_batch(job, tmp_path / "in", tmp_path / "out", **QUIETLY)
    page.goto((tmp_path / "out/index.html").as_uri())
    page.keyboard.press("j")
    page.wait_for_function("document.querySelector('video')?.src.includes('235804')")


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


def test_filters_keys_and_the_timeline(page, tmp_path):
    from playwright.sync_api import expect

    page.goto(made_up_page(tmp_path, 200).as_uri())
    page.click("summary")
    for column, choice in (("label", "dog"), ("camera", "camera 1"), ("day", "2026-12-26")):
        page.get_by_label(column, exact=True).select_option(label=choice)
    assert shown(page) == list(range(63, 200, 6))
    page.get_by_label("duration_seconds from").fill("9")
    assert shown(page) == [69, 99, 129, 159, 189]
    page.get_by_label("duration_seconds from").blur()
    for key, number in [("j", 69), ("ArrowRight", 99), ("k", 69), ("ArrowLeft", 69)]:
        page.keyboard.press(key)
        assert current(page) == f"event {number}"
    page.get_by_label("score from").fill("0.95")
    assert (shown(page), page.locator("video").count()) == ([], 0)

    page.click("#all")
    page.locator("[name=text]").press_sequentially("00:00:01")
    assert shown(page) == []  # The file from 23:59:58 has only a doubt.
    page.fill("[name=text]", "23:59:01")
    assert shown(page) == [59]
    tab(page, "sources")
    page.fill("[name=text]", "00:00:01")
    assert shown(page) == [60]

    for share, lane, row in ((179.2 / 200, 1, "doubt 180"), (178.9 / 200, 0, "event 179")):
        click_timeline(page, share, lane)
        page.wait_for_function(PLAYS)
        assert current(page) == row
        expect(page.locator(".current video")).to_be_in_viewport(ratio=0.99)
    page.locator("canvas:visible").scroll_into_view_if_needed()
    area = page.locator("canvas:visible").bounding_box()
    page.mouse.move(area["x"] + area["width"] * 29.5 / 200, area["y"] + 20)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] * 39.5 / 200, area["y"] + 20)
    page.mouse.up()
    assert shown(page) == list(range(31, 40))


def test_clips_without_clock_times_lie_end_to_end_in_either_theme(page, tmp_path):
    page.emulate_media(color_scheme="dark")
    page.goto(made_up_page(tmp_path, 25, cameras=25, dated=False).as_uri())
    for number in (3, 24):
        click_timeline(page, (number - 0.5) / 25)
        assert current(page) == f"event {number}"
    page.emulate_media(color_scheme="light")
    page.wait_for_function("""() => {
        const canvas = document.querySelector("canvas:not([hidden])");
        const { data } = canvas.getContext("2d").getImageData(0, 0, 60, 14);
        return data.some((value, at) => at % 4 === 3 && value > 200 && data[at - 1] < 60);
    }""")


def test_bursts_show_their_photos(page, tmp_path):
    visit(tmp_path / "in", 0, first=1)
    photo(tmp_path / "in/IMG_0007.JPG", 600, model="another")
    vidkit.run_batch("motion", tmp_path / "in", tmp_path / "out", **QUIETLY)
    page.goto((tmp_path / "out/index.html").as_uri())
    page.keyboard.press("j")
    assert "4 photos" in page.locator(".current").text_content()
    page.wait_for_function("document.querySelector('.current img').src.endsWith('IMG_0005.JPG')")
    with review(tmp_path / "out") as server:
        page.goto(server.url)
        page.keyboard.press("j")
        page.wait_for_function(PLAYS)


def test_a_models_mistakes_are_found_and_decided_by_keyboard(page, tmp_path):
    from playwright.sync_api import expect

    numbered_video(tmp_path / "a.avi", codec="mpeg4")
    rows = [f"a.avi,{n},{n + 1},run,{'hop' if n else 'run'},0.{n + 1}" for n in range(4)]
    header = "path,start_seconds,end_seconds,label,predicted,confidence"
    (tmp_path / "val.csv").write_text("\n".join([header, *rows]))
    decisions = tmp_path / "val.csv.review/decisions.csv"
    with review(tmp_path / "val.csv") as server:
        page.goto(server.url)
        page.wait_for_function(PICTURES)
        page.click("summary")
        page.get_by_label("predicted", exact=True).select_option(label="not the label")
        page.select_option("[name=sort]", "confidence")
        page.check("[name=falling]")
        page.keyboard.press("j")
        page.wait_for_function(PLAYS)
        page.keyboard.type("l<b>hop\nnyun")
        expect(page.locator("#saved")).to_have_text("1 kept, 2 rejected")
        assert [(e["start_seconds"], e["decision"], e["label"]) for e in table(decisions)] == [
            ("3.0", "keep", "<b>hop"),
            ("2.0", "reject", "run"),
            ("1.0", "reject", "run"),
        ]

        server.decide(server.lists()["val"][0], "keep")  # As a second tab would.
        page.evaluate("dispatchEvent(new Event('focus'))")
        expect(page.locator("#saved")).to_have_text("2 kept, 2 rejected")
        page.reload()
        expect(page.locator("article mark").last).to_have_text("<b>hop")
    page.keyboard.type("jn")
    expect(page.locator("#alert")).to_contain_text("Not saved: a.avi")
    expect(page.locator("#saved")).to_have_text("2 kept, 2 rejected")
