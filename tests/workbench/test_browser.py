"""Each notebook in real JupyterLab, used with the mouse and the keyboard."""

import os
import re
import shutil

import nbformat
import numpy as np
import pytest

import vidkit
from tests.embed.fakes import colour_onnx, painted
from tests.workbench.browser import CHROMIUM, PATIENCE_MS, open_lab
from tests.workbench.media import as_demo
from vidkit.testing import numbered_video, write_video


@pytest.fixture(scope="module")
def server(tmp_path_factory, demo):
    if CHROMIUM is None:
        required = os.environ.get("VIDKIT_REQUIRE_BROWSER") == "1"
        (pytest.fail if required else pytest.skip)("browser tests need `chromium` on PATH")
    with open_lab(tmp_path_factory.mktemp("lab")) as lab:
        for name in ("clips", "motion"):
            as_demo(demo, lab.folder / "out" / name)
        yield lab


@pytest.fixture
def lab(server):
    yield server
    errors = server.page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
    assert errors.all_text_contents() == []


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    return expect


def test_clips(lab, expect, numbered):
    lab.run("clips")
    source, command = lab.figure("Source"), lab.panel.locator(".vk-command").first
    with lab.changing(source):
        # Showing the controls has changed no setting.
        expect(command).to_have_text(re.compile(r"--out \S+$"))
        lab.page.mouse.click(*lab.place(lab.panel.locator(".vk-pointer"), 0.2, 0.5))
    expect(lab.panel.get_by_text(re.compile(r"^frame 6[345], "))).to_be_visible()
    with lab.changing(source):
        lab.panel.get_by_title("Next frame", exact=True).click()
    play = lab.panel.locator(".vk-player .widget-play button").first
    with lab.changing(lab.figure("Model's view")):
        play.click()
    play.click()

    with lab.changing(lab.figure("as the model sees it")):
        handle = lab.control("fps").locator(".noUi-handle")
        lab.drag(lab.place(handle, 0.5, 0.5), lab.place(handle, 2, 0.5))
    expect(command).to_contain_text("--sampler-fps")
    lab.type("clips", "0")
    expect(lab.control("clips").locator(".vk-error")).to_contain_text("clips=0")
    lab.type("clips", "3")
    expect(command).to_contain_text("--sampler-clips 3")

    assert lab.in_view_together(source, play, lab.control("clips"), lab.control("fps"))


def test_clips_a_second_time(lab, expect, numbered):
    for camera, frames in {"cam1": 141, "cam2": 200}.items():
        (lab.folder / camera).mkdir()
        numbered_video(lab.folder / camera / "a.mp4", frames)
    shutil.copy(numbered, lab.folder / "cam1" / "<b>bold.mp4")
    lab.run("clips")
    lab.button("Reset").click()
    expect(lab.panel.get_by_text("These are the cell's parameters.")).to_be_visible()
    lab.type("clips", "2")
    command, saved = lab.panel.locator(".vk-command").first, lab.folder / "mine/a.mp4.npz"

    lab.button("Browse").click()
    lab.panel.get_by_role("option", name="cam1/").dblclick()
    lab.panel.get_by_role("option", name="<b>bold.mp4").click()
    lab.page.keyboard.press("ArrowDown")
    expect(command).to_contain_text("demo.mp4")
    lab.page.keyboard.press("Enter")
    expect(lab.panel.get_by_text("a.mp4: 141 frames")).to_be_visible()

    lab.type("output_dir", "mine")
    lab.button("Save").click()
    expect(lab.panel.get_by_role("link", name="a.mp4.npz")).to_have_attribute(
        "href", re.compile("/files/mine/a.mp4.npz")
    )
    lab.type("source", "cam2/a.mp4")
    lab.button("Save").click()
    expect(lab.panel.locator(".vk-saving > .vk-error")).to_contain_text("or press Replace")
    lab.rerun_from("result = panel.run()")
    refusal = lab.page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
    expect(refusal).to_have_text(re.compile(r"^OverwriteError: [^\n]*\(a\.mp4\.npz\)\.\s*$"))
    first = saved.read_bytes()
    lab.button("Replace").click()
    expect(lab.panel.get_by_role("link", name="a.mp4.npz")).to_be_visible()
    assert saved.read_bytes() != first
    lab.rerun_from("result = panel.run()")
    expect(lab.page.get_by_text(f"Saved: {saved}")).to_be_visible()

    lab.command("docmanager:save")
    lab.reload()
    expect(lab.panel.get_by_text("a.mp4: 200 frames")).to_be_visible()
    lab.restart_and_run("clips")
    expect(lab.panel.get_by_text("As you left it: source, output_dir, sampler.")).to_be_visible()
    expect(command).to_contain_text(re.compile(r"cam2/a\.mp4 --out \S+mine --sampler-clips 2"))
    expect(command).not_to_contain_text("--overwrite")

    line = command.inner_text().replace("mine", "pasted")
    lab.button("Reset").click()
    expect(command).to_have_text(re.compile(r"demo\.mp4 --out \S+$"))
    assert lab.in_terminal(line) == 0
    assert len(np.load(lab.folder / "pasted/a.mp4.npz")["data"]) == 2


def test_motion(lab, expect):
    lab.run("motion")
    events, mask = lab.panel.locator(".vk-bar select"), lab.figure("Mask")
    command = lab.panel.locator(".vk-command").first
    expect(events).to_contain_text("Jump to an event (3)")
    expect(command).to_have_text(re.compile(r"--out \S+$"))
    with lab.changing(mask):
        events.select_option(index=2)
    expect(lab.panel.get_by_text(re.compile(r"^frame 1[6-9]\d, "))).to_be_visible()

    play = lab.panel.locator(".vk-player .widget-play button").first
    play.click()
    expect(events).to_have_value(re.compile("^Jump"))
    events.select_option(index=1)
    expect(lab.panel.get_by_text(re.compile(r"^frame (\d\d|10\d), "))).to_be_visible()
    play.click()

    lab.button("Compare").click()
    with lab.changing(lab.figure("Now: Mask")):
        lab.control("sensitivity").locator("select").select_option(label="low")
    expect(lab.figure("Kept: Mask")).to_be_visible()
    expect(lab.panel.get_by_text("sensitivity: normal (now low)")).to_be_visible()
    sides = lab.figure("Now: Mask"), lab.figure("Kept: Mask")
    assert lab.in_view_together(*sides, play, lab.button("Take Kept"), lab.control("sensitivity"))
    lab.button("Take Kept").click()
    expect(command).to_have_text(re.compile(r"--out \S+$"))

    layer = lab.panel.locator(".vk-large .vk-pointer [data-tool=shape]")
    lab.panel.get_by_role("button", name="Watch").click()
    lab.drag(lab.place(layer, 0.1, 0.05), lab.place(layer, 0.9, 0.3))
    expect(command).to_contain_text(re.compile(r"--watch '\[\[\[6[2-6]\b"))
    expect(events).to_contain_text("Jump to an event (0)")
    lab.panel.get_by_role("button", name="Ignore").click()
    lab.page.mouse.click(*lab.place(layer, 0.2, 0.2))
    lab.page.mouse.click(*lab.place(layer, 0.6, 0.2))
    lab.page.mouse.dblclick(*lab.place(layer, 0.4, 0.8))
    expect(command).to_contain_text(re.compile(r"--ignore '\[\[(\[[\d., ]+\](, )?){3}\]\]'"))

    lab.button("Undo").click()
    expect(command).not_to_contain_text("--ignore")
    expect(command).to_contain_text("--watch")

    write_video(lab.folder / "phone.mp4", np.full((10, 320, 180, 3), 90, np.uint8))
    lab.panel.get_by_role("button", name="Clear").click()
    lab.type("source", "phone.mp4")
    views = [lab.figure(name) for name in ("Mask", "Frame", "Background")]
    expect(lab.panel.locator(".vk-upright")).to_be_visible()
    # The layout changes at once, but the mask and the background come when they are computed.
    for view in views:
        upright = "image => image.offsetHeight > image.offsetWidth"
        lab.page.wait_for_function(upright, arg=view.element_handle())
    assert len({round(view.bounding_box()["y"]) for view in views}) == 1

    lab.type("output_dir", "phone")
    lab.button("Save").click()
    with lab.page.expect_popup() as opened:
        lab.panel.get_by_role("link", name="Review on a page").click()
    opened.value.set_default_timeout(PATIENCE_MS)
    opened.value.wait_for_function("document.querySelector('article img')?.naturalWidth")
    opened.value.keyboard.type("jy")
    expect(opened.value.locator("#saved")).to_have_text("1 kept, 0 rejected")
    assert [each.key for each in vidkit.read_list(lab.folder / "phone/decisions.csv")] == [
        "phone.mp4"
    ]
    opened.value.close()


def test_embed(lab, expect):
    pytest.importorskip("onnxruntime")
    painted(lab.folder / "colours/a.mp4", "gg")
    painted(lab.folder / "colours/the other one.mp4", "rrg")
    notebook = nbformat.read(lab.folder / "embed.ipynb", 4)
    model = str(colour_onnx(lab.folder / "colour.onnx"))
    del notebook.cells[4:]  # All after the panel.
    notebook.cells[2].source += f"\nsource, model, onnx_normalizes = 'colours', {model!r}, True"
    nbformat.write(notebook, lab.folder / "embed.ipynb")
    lab.run("embed")
    lab.panel.locator(".vk-hit", has_text="the other one.mp4").first.click()
    expect(lab.panel.get_by_text("frame 10, 2.00 s")).to_be_visible()
    lab.panel.get_by_placeholder("Search by a sentence").fill("green")
    lab.page.keyboard.press("Enter")
    expect(lab.panel.get_by_text("has no text side")).to_be_visible()


def test_features(lab):
    lab.run("features")
    with lab.changing(lab.figure("demo")):
        lab.panel.get_by_title("Next record").click()
    with lab.changing(lab.figure("demo")):
        lab.type("max_len", "350")


def test_audit(lab, expect):
    lab.run("audit")
    expect(lab.page.get_by_text(re.compile("Saved: .*audit.csv"))).to_be_visible()
    lab.panel.locator(".vk-bar select").select_option(index=1)
    expect(lab.panel.locator(".vk-stage .vk-text")).to_contain_text("unfinished.mp4: error")
    lab.panel.locator(".vk-bar select").select_option(index=0)
    lab.panel.get_by_placeholder("Name contains").fill("variable")
    expect(lab.panel.locator(".vk-stage .vk-text")).to_contain_text("misread by OpenCV")
    with lab.changing(lab.panel.locator(".vk-stage .vk-figure img")):
        lab.panel.get_by_placeholder("Name contains").fill("raw")
