import pickle
from itertools import pairwise

import av
import numpy as np
import pytest

import vidkit
from tests.decoders.sounding import from_the_start, tune, write
from vidkit.errors import FrameIndexError, NoSoundError, OptionError, SourceError, VidkitWarning
from vidkit_builtins.decoders.pyav import sound as sound_module

QUIET_AAC = {"aac_pns": "0", "aac_coder": "fast"}
# Name, codec, rate, how it is written, and how far the decoder's own noise may move a sample.
KINDS = [
    ("aac.mp4", "aac", 44100, {"options": QUIET_AAC}, 0),
    ("late.mp4", "aac", 16000, {"options": QUIET_AAC, "sound_at": 1.3}, 0),
    ("early.mp4", "aac", 16000, {"options": QUIET_AAC, "video_at": 1.2}, 0),
    ("trimmed.mp4", "aac", 16000, {"options": QUIET_AAC, "video_at": -1, "sound_at": -1}, 0),
    (
        "fragments.mp4",
        "aac",
        16000,
        {"options": QUIET_AAC, "movflags": "frag_keyframe+delay_moov"},
        0,
    ),
    ("aac.mkv", "aac", 44100, {"options": QUIET_AAC, "sound_at": 0.2503}, 0),
    ("aac.ts", "aac", 22050, {"options": QUIET_AAC, "video_at": 7, "sound_at": 7.4}, 0),
    ("aac.flv", "aac", 22050, {"options": QUIET_AAC}, 0),
    ("flac.mkv", "flac", 44100, {}, 0),
    ("pcm.mkv", "pcm_s16le", 44100, {}, 0),
    ("pcm.mov", "pcm_s24le", 48000, {}, 0),
    ("no_cues.mkv", "flac", 22050, {"live": "1"}, 0),
    ("opus.webm", "libopus", 48000, {}, 1e-5),
    ("vorbis.webm", "vorbis", 44100, {"options": {"strict": "-2"}}, 0),
    ("mp3.mp4", "libmp3lame", 44100, {}, 0),
    ("mp2.mpg", "mp2", 44100, {}, 1e-4),
    ("ac3.ts", "ac3", 48000, {}, 0.1),
    ("mp3.wmv", "libmp3lame", 44100, {}, 0),
    ("wma.wmv", "wmav2", 44100, {}, 0),
]


@pytest.fixture
def seeking(monkeypatch):
    """Treat short files as long ones are treated."""
    monkeypatch.setattr(sound_module, "_FROM_THE_START_SECONDS", 3)


@pytest.fixture(scope="module")
def lossless(tmp_path_factory):
    return write(tmp_path_factory.mktemp("sound") / "a.mkv", "flac", tune(12, 44100), 44100)


@pytest.mark.parametrize(
    ("name", "codec", "rate", "how", "noise"), KINDS, ids=[k[0] for k in KINDS]
)
def test_windows_are_those_of_decoding_from_the_start(
    tmp_path, seeking, name, codec, rate, how, noise
):
    path = write(tmp_path / name, codec, tune(10, rate), rate, **how)
    expected = from_the_start(path)
    with vidkit.open(path) as video:
        for start in np.random.default_rng(1).uniform(0, 7, 6):
            sound = video.sound(start, start + 1.5)
            first, stop = round(start * rate), round((start + 1.5) * rate)
            assert (sound.sample_rate, sound.start_seconds) == (rate, first / rate)
            np.testing.assert_allclose(sound.samples, expected[:, first:stop], rtol=0, atol=noise)
        whole = video.sound().samples
        assert whole.dtype == np.float32
        assert whole.shape[1] == max(expected.shape[1], round(video.info.duration_seconds * rate))
    assert np.array_equal(whole[:, : expected.shape[1]], expected)
    assert not whole[:, expected.shape[1] :].any()


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mov", "alac"), ("a.mkv", "flac"), ("a.avi", "pcm_s16le")]
)
def test_sound_plays_with_the_frames_it_was_written_with(tmp_path, seeking, name, codec):
    samples, late = tune(8, 8000), 0 if name == "a.avi" else 1
    path = write(tmp_path / name, codec, samples, 8000, video_at=late, sound_at=1.5 * late)
    with vidkit.open(path) as video:
        heard = video.sound(6 + late / 2, 7 + late / 2).samples
    np.testing.assert_allclose(heard, samples[:, 48000:56000], atol=1e-4)


def test_a_gap_is_silent_and_moves_nothing(tmp_path, seeking):
    samples = tune(10, 8000)
    path = write(tmp_path / "gap.mkv", "pcm_s16le", samples, 8000, lose=(2, 7))
    samples[:, 16000:56000] = 0
    with vidkit.open(path) as video:
        np.testing.assert_allclose(video.sound().samples, samples, atol=1e-4)
        np.testing.assert_allclose(video.sound(6, 8).samples, samples[:, 48000:64000], atol=1e-4)


def restamped(source, path, late):
    """Copy a file, with each sound packet stamped `late(seconds)` seconds later."""
    with av.open(source) as old, av.open(path, "w") as new:
        streams = [new.add_stream_from_template(each, opaque=True) for each in old.streams]
        last = -np.inf
        for packet in (each for each in old.demux() if each.size):
            if packet.stream.type == "audio":
                delay = late(float(packet.pts * packet.time_base)) if packet.pts > 0 else 0
                last = max(packet.pts + round(delay / packet.time_base), last + 1)
                packet.pts = packet.dts = last
            packet.stream = streams[packet.stream_index]
            new.mux(packet)
    return path


@pytest.mark.parametrize(
    ("name", "codec", "arrival"),
    [
        ("a.mp4", "aac", "jitter"),
        ("a.nut", "pcm_mulaw", "jitter"),
        ("a.nut", "pcm_mulaw", "bursts"),
        ("a.nut", "pcm_alaw", "stall"),
    ],
)
def test_sound_stamped_as_it_arrived_is_unbroken(tmp_path, seeking, name, codec, arrival):
    rng = np.random.default_rng(0)
    late = {
        "jitter": lambda _: rng.uniform(0, 0.05),
        "bursts": lambda seconds: -seconds % 0.7,
        "stall": lambda seconds: 6.2 - seconds if 5.5 < seconds < 6.2 else 0,
    }[arrival]
    options = QUIET_AAC if codec == "aac" else None
    source = write(tmp_path / f"even-{name}", codec, tune(12, 8000, 1), 8000, options=options)
    expected = from_the_start(path := restamped(source, tmp_path / name, late))
    with vidkit.open(path) as video:
        assert np.array_equal(video.sound().samples[:, :95_000], expected[:, :95_000])
        start = expected.tobytes().index(video.sound(8.5, 11).samples.tobytes()) / 4 / 8000
    assert start == pytest.approx(8.5, abs=0.2 if arrival == "bursts" else 0)


def test_a_lasting_jump_amid_jitter_is_a_gap(tmp_path):
    rng, samples = np.random.default_rng(0), tune(10, 8000)
    source = write(tmp_path / "even.mkv", "pcm_s16le", samples, 8000, lose=(5, 5.5))
    samples[:, 40_000:44_000] = 0
    path = restamped(source, tmp_path / "a.mkv", lambda _: rng.uniform(0, 0.05))
    np.testing.assert_allclose(vidkit.open(path).sound().samples, samples, atol=1e-4)


def test_a_track_that_cannot_be_decoded_gives_way_to_another(tmp_path):
    source = write(tmp_path / "plain.mov", "alac", tune(2, 8000), 8000)
    with av.open(source) as old, av.open(path := tmp_path / "a.mov", "w") as new:
        video, sound = old.streams
        copies = [new.add_stream_from_template(each, opaque=True) for each in (video, sound, sound)]
        for copy in copies:
            copy.disposition = av.stream.Disposition.default if copy.index < 2 else 0
            old.seek(0)
            for packet in [each for each in old.demux(sound if copy.index else video) if each.size]:
                packet.stream = copy
                new.mux(packet)
    path.write_bytes(path.read_bytes().replace(b"alac", b"apac", 3))
    with av.open(path) as file:
        assert [each.codec_context is None for each in file.streams.audio] == [True, False]
    assert np.array_equal(vidkit.open(path).sound().samples, from_the_start(source))


def test_reported_files(shared):
    folder = shared / "faults/reports"
    expected = from_the_start(path := folder / "jittery_sound/camera.mp4")
    assert np.array_equal(vidkit.open(path).sound().samples[:, : expected.shape[1]], expected)
    heard = vidkit.open(folder / "spatial_audio/IMG_0001.MOV").sound().samples
    assert (len(heard), heard.std() > 0.01) == (2, True)


@pytest.mark.parametrize("second_at", [1, 500])
def test_sound_follows_the_frames_over_a_splice(tmp_path, second_at):
    first = write(tmp_path / "1.ts", "mp2", tune(4, 32000), 32000, video_at=2, sound_at=2)
    at = {"video_at": second_at, "sound_at": second_at}
    second = write(tmp_path / "2.ts", "mp2", -tune(4, 32000), 32000, **at)
    (tmp_path / "both.ts").write_bytes(first.read_bytes() + second.read_bytes())
    expected = np.hstack([from_the_start(each)[:, :128000] for each in (first, second)])
    with vidkit.open(tmp_path / "both.ts") as video:
        np.testing.assert_allclose(video.sound(0, 8).samples, expected, atol=1e-4)
        np.testing.assert_allclose(video.sound(6, 7).samples, expected[:, 192000:224000], atol=1e-4)


@pytest.mark.parametrize("rate", [16000, 48000, 22051])
def test_resampled_windows_fit_together(lossless, seeking, rate):
    with vidkit.open(lossless) as video:
        whole = video.sound(sample_rate=rate, channels=1).samples
        cuts = [0, 0.013, 4.4567, 9.1, 12]
        parts = [video.sound(*each, rate, 1).samples for each in pairwise(cuts)]
    np.testing.assert_allclose(np.hstack(parts), whole, atol=1e-6)
    between_bursts = slice(round(5.0 * rate), round(5.5 * rate))
    ideal = tune(12, rate).mean(axis=0)
    np.testing.assert_allclose(whole[0, between_bursts], ideal[between_bursts], atol=1e-3)


@pytest.mark.parametrize("count", [1, 6, 8])
def test_channels_are_mixed_without_changing_the_level(tmp_path, count):
    samples = tune(1, 8000, 1).repeat(count, axis=0)
    with vidkit.open(write(tmp_path / "a.mov", "pcm_s16le", samples, 8000)) as video:
        for channels in (None, 1, 2):
            heard = video.sound(channels=channels).samples
            np.testing.assert_allclose(heard, samples[[0] * (channels or count)], atol=1e-4)


def test_a_late_window_decodes_little_and_repeats_itself(tmp_path, monkeypatch):
    path = write(tmp_path / "a.mp4", "aac", tune(100, 8000, 1), 8000, options={"aac_coder": "fast"})
    counted, demux = [], sound_module.demux
    monkeypatch.setattr(
        sound_module, "demux", lambda *a: (counted.append(p) or p for p in demux(*a))
    )
    with vidkit.open(path) as video:
        first = video.sound(90, 91).samples
        assert 0 < len(counted) * 1024 / 8000 < 15
        assert np.array_equal(video.sound(50, 51).samples, from_the_start(path)[:, 400000:408000])
        assert np.array_equal(video.sound(90, 91).samples, first)
        assert np.array_equal(pickle.loads(pickle.dumps(video)).sound(90, 91).samples, first)


def test_damaged_sound_warns_and_keeps_its_place(tmp_path):
    path = write(tmp_path / "a.mp4", "aac", tune(4, 16000), 16000, options=QUIET_AAC)
    expected, data = from_the_start(path), bytearray(path.read_bytes())
    with av.open(path) as file:
        packet = list(file.demux(audio=0))[20]
    data[packet.pos : packet.pos + packet.size] = bytes(packet.size)
    path.write_bytes(data)
    with vidkit.open(path) as video, pytest.warns(VidkitWarning, match="left silent"):
        heard = video.sound().samples
    assert np.array_equal(heard[:, 32000:], expected[:, 32000:])


def test_real_footage(shared, seeking):
    for name in ("R6llTwEh07w.mp4", "SOX5yA1l24A.mp4", "nasa_13013.mp4", "sine_stereo_mp2.mpg"):
        expected = from_the_start(shared / "real/videos" / name)
        with vidkit.open(shared / "real/videos" / name) as video:
            assert np.array_equal(video.sound().samples[:, : expected.shape[1]], expected), name


def test_what_cannot_be_given_is_an_error(numbered, lossless):
    with pytest.raises(NoSoundError, match=r"numbered\.mp4 has no sound"):
        vidkit.open(numbered).sound()
    with vidkit.open(lossless) as video:
        for bad in ({"start_seconds": -1}, {"end_seconds": 0}, {"sample_rate": 0}, {"channels": 5}):
            with pytest.raises(OptionError, match=next(iter(bad))):
                video.sound(**bad)
        with pytest.raises(FrameIndexError, match="outside"):
            video.sound(13)


def test_sound_comes_from_bytes_too(lossless, seeking):
    heard = vidkit.open(lossless.read_bytes()).sound(8, 9).samples
    assert np.array_equal(heard, from_the_start(lossless)[:, 8 * 44100 : 9 * 44100])


def test_a_change_of_format_in_mid_stream_is_converted(tmp_path):
    parts = [(tune(4, 32000, 1).repeat(2, axis=0), 32000, 2), (tune(4, 48000, 1), 48000, 6)]
    paths = [
        write(tmp_path / f"{at}.ts", "mp2", *part, video_at=at, sound_at=at) for *part, at in parts
    ]
    (tmp_path / "both.ts").write_bytes(b"".join(path.read_bytes() for path in paths))
    heard = vidkit.open(tmp_path / "both.ts").sound(5, 5.3)
    assert (heard.sample_rate, len(heard.samples)) == (32000, 2)
    np.testing.assert_allclose(heard.samples[1], tune(4, 32000, 1)[0, 32000:41600], atol=0.05)


def test_a_replaced_file_gives_no_sound(tmp_path):
    video = vidkit.open(write(tmp_path / "a.mkv", "flac", tune(2, 8000), 8000))
    write(tmp_path / "a.mkv", "flac", -tune(2, 8000), 8000)
    with pytest.raises(SourceError, match="has changed"):
        video.sound()
