import pickle
import struct
import zlib
from fnmatch import fnmatchcase

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vidkit
from vidkit.errors import DamagedFrameError, OptionError, SourceError, VidkitWarning
from vidkit.support import VIDEO_SUFFIXES
from vidkit.testing import paint_number, read_number
from vidkit_builtins.decoders.frame_folders import find_series

pytestmark = pytest.mark.filterwarnings("error::vidkit.errors.VidkitWarning")

claims = vidkit.decoder("images").claims


def save(folder, names):
    folder.mkdir(exist_ok=True)
    for number, name in enumerate(names):
        Image.fromarray(paint_number(number)).save(folder / name)
    return folder


def shown(video):
    return [read_number(frame) for frame in video]


@pytest.mark.parametrize(
    "names",
    [
        [f"img_{n:05}.jpg" for n in range(1, 13)],
        [f"{n:08}.jpg" for n in range(12)],
        [f"frame{n}.png" for n in range(12)],
        [f"{n}.png" for n in range(0, 120, 10)],
        ["Frame_1.JPG", "frame_2.jpeg", "FRAME_3.png", "frame_4.Bmp"],
        ["a.png", "B.png", "c.png"],
        ["кадр 9.png", "кадр 10.png"],
        ["2024-05-01_23-59-58.jpg", "2024-05-01_23-59-59.jpg", "2024-05-02_23-59-58.jpg"],
        ["20240501_120000.jpg", "20240501_130000.jpg", "20240502_120000.jpg"],
        ["t_00-00-01.png", "t_00-00-02.png", "t_00-01-01.png"],
        ["0.0.png", "0.25.png", "0.5.png", "0.75.png", "1.0.png", "10.0.png"],
        ["f1_t0.png", "f2_t33.png", "f3_t67.png"],
        ["a.1.png", "a.2.png", "a.10.png"],
    ],
    ids=lambda names: names[0],
)
def test_frames_come_in_natural_order(tmp_path, names):
    video = vidkit.open(save(tmp_path, names))
    assert video.decoder.name == "images"
    assert shown(video) == list(range(len(names)))


def test_strays_are_ignored(tmp_path):
    save(tmp_path, ["1.png", "2.png", "cover.jpg"])
    for name in ["._1.png", "Thumbs.db", "labels.txt", "preview.gif"]:
        (tmp_path / name).write_text("not a frame")
    (tmp_path / "3.png").mkdir()
    assert shown(vidkit.open(tmp_path)) == [0, 1]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("img_{:03}.jpg", "x_{:03}.jpg"),
        ("cam1_{:03}.jpg", "cam2_{:03}.jpg"),
        ("{:03}_1.jpg", "{:03}_2.jpg"),
        ("v_1.{:03}.jpg", "v_2.{:03}.jpg"),
        ("{:03}.jpg", "{:03}.png"),
        ("{:03}.png", "{:03}_mask.png"),
        ("f{}.png", "flow{}.png"),
        ("[a]{}.png", "[b]{}.png"),
    ],
)
def test_series_are_not_mixed_and_the_patterns_offered_work(tmp_path, first, second):
    names = [first.format(n) for n in range(4)] + [second.format(n) for n in range(3)]
    save(tmp_path, names)
    with pytest.raises(OptionError, match="2 series") as raised:
        vidkit.open(tmp_path)
    for pattern, numbers in zip(find_series(names), [[0, 1, 2, 3], [4, 5, 6]], strict=True):
        assert pattern in str(raised.value)
        assert shown(vidkit.open(tmp_path, vidkit.decoder("images", pattern=pattern))) == numbers


@pytest.mark.parametrize("other", ["{}_mask.png", "{:05}.png", "x{}.png"])
def test_the_pattern_offered_takes_numbers_of_any_length(tmp_path, other):
    plain = [f"{n}.png" for n in range(1, 13)]
    names = plain + [other.format(n) for n in range(1, 12)]
    save(tmp_path, names)
    with pytest.raises(OptionError, match="2 series"):
        vidkit.open(tmp_path)
    for pattern, numbers in zip(find_series(names), [range(12), range(12, 23)], strict=True):
        video = vidkit.open(tmp_path, vidkit.decoder("images", pattern=pattern))
        assert shown(video) == list(numbers)


@given(st.sets(st.from_regex(r"[ab0-2_.\[-]{1,6}\.(png|JPG)", fullmatch=True), min_size=1))
def test_no_numbered_file_is_lost_or_in_two_series(names):
    kept = [name for series in find_series(sorted(names)).values() for name in series]
    numbered = {name for name in names if any(map(str.isdigit, name))}
    assert sorted(kept) == sorted(numbered or names)
    for pattern, series in find_series(sorted(names)).items():
        assert all(fnmatchcase(name.lower(), pattern.lower()) for name in series)


def test_a_pattern_that_joins_series_warns(tmp_path):
    save(tmp_path, ["a1.png", "a2.png", "b1.png"])
    with pytest.warns(VidkitWarning, match="joins them"):
        assert shown(vidkit.open(tmp_path, vidkit.decoder("images", pattern="*.PNG"))) == [0, 1, 2]


def test_a_pattern_that_matches_nothing_says_what_is_there(tmp_path):
    with pytest.raises(OptionError, match=r"a\*\.png \(2\)"):
        vidkit.open(save(tmp_path, ["a1.png", "a2.png"]), vidkit.decoder("images", pattern="b*"))


def test_real_frames_beside_flow_images(shared):
    folder = shared / "real/frames"
    with pytest.raises(OptionError, match=r"img_\*\.jpg \(10\), x_\*\.jpg \(5\)"):
        vidkit.open(folder)
    cv2 = pytest.importorskip("cv2")
    video = vidkit.open(folder, vidkit.decoder("images", pattern="img_*"))
    expected = cv2.imread(str(folder / "img_00004.jpg"), cv2.IMREAD_COLOR_RGB)
    assert np.abs(np.asarray(video[3]).astype(int) - expected).max() <= 2


def test_the_rate_gives_the_times(tmp_path):
    video = vidkit.open(save(tmp_path, ["1.png", "2.png"]), vidkit.decoder("images", fps=4))
    assert video.info.seconds.tolist() == [0, 0.25]


def test_claims_only_folders_of_frames(tmp_path):
    assert not claims(tmp_path)
    save(tmp_path, ["cover.png"])
    assert claims(tmp_path)
    clip = save(tmp_path / "clip", ["1.png"])
    assert claims(clip)
    assert not claims(tmp_path)
    save(tmp_path, ["1.png"])
    assert claims(tmp_path)
    (clip / "A.MP4").touch()
    assert not claims(clip)
    assert not claims(tmp_path)


@pytest.mark.parametrize("suffix", VIDEO_SUFFIXES)
def test_no_video_that_a_search_would_find_hides_behind_a_picture(tmp_path, suffix):
    (save(tmp_path, ["cover.png"]) / f"clip{suffix}").touch()
    assert not claims(tmp_path)


def test_every_kind_of_image_becomes_upright_rgb_of_the_first_size(tmp_path):
    save(tmp_path, ["0.png"])
    Image.fromarray(paint_number(1)[..., 0].astype(np.uint16) * 257).save(tmp_path / "1.png")
    Image.fromarray(paint_number(2)).convert("RGBA").save(tmp_path / "2.png")
    Image.fromarray(paint_number(3)).convert("P").save(tmp_path / "3.png")
    Image.fromarray(paint_number(4)).convert("CMYK").save(tmp_path / "4.jpg")
    Image.fromarray(paint_number(5, 48, 64)).save(tmp_path / "5.png")
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(np.rot90(paint_number(6))).save(tmp_path / "6.jpg", exif=turned)
    video = pickle.loads(pickle.dumps(vidkit.open(tmp_path)))
    assert video[:].shape == (7, 96, 128, 3)
    assert shown(video) == list(range(7))
    assert np.array_equal(np.asarray(video[1])[..., 2], paint_number(1)[..., 0])


@pytest.mark.parametrize("bad", [0, 2])
def test_a_cut_off_image_keeps_its_index(tmp_path, bad):
    save(tmp_path, [f"{n}.jpg" for n in range(4)])
    file = tmp_path / f"{bad}.jpg"
    file.write_bytes(file.read_bytes()[:900])
    video = vidkit.open(tmp_path)
    with pytest.raises(DamagedFrameError, match=file.name):
        video[bad]
    with pytest.warns(VidkitWarning):
        assert shown(video) == [n for n in range(4) if n != bad]


def test_a_hole_in_the_numbering_is_reported(tmp_path):
    save(tmp_path, [f"{n}.png" for n in range(10) if n != 4])
    with pytest.warns(VidkitWarning, match=r"between 3\.png and 5\.png"):
        assert len(vidkit.open(tmp_path)) == 9


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_000, 60_000])
def test_oversized_frames_are_refused_from_their_header(tmp_path, side):
    file = save(tmp_path, ["1.png"]) / "1.png"
    data = file.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    file.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(SourceError, match="limit"):
        vidkit.open(tmp_path)


def test_folders_without_frames_name_the_cause(tmp_path):
    with pytest.raises(SourceError, match="holds no images"):
        vidkit.open(tmp_path, "images")
    (tmp_path / "1.png").write_text("not a picture")
    with pytest.raises(SourceError, match="None of the 1 images"):
        vidkit.open(tmp_path)
    with pytest.raises(SourceError, match="reads a folder"):
        vidkit.open(tmp_path / "1.png", "images")
