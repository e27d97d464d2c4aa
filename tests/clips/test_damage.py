import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidkit
from tests.clips.fakes import WHOLE_FRAME, Chooses, PaintedDecoder, numbers_in
from vidkit.errors import DamagedFrameError, VidkitWarning


def sample(source, frames, lost, frame_count=300, **settings):
    return vidkit.sample_clips(
        source,
        decoder=PaintedDecoder(frame_count=frame_count, lost=lost),
        sampler=Chooses(frames=frames),
        transform=WHOLE_FRAME,
        **settings,
    )


def test_lost_frames_give_way_to_the_nearest_and_are_recorded(numbered, tmp_path):
    with pytest.warns(VidkitWarning, match="is damaged") as caught:
        clips = sample(numbered, [[0, 10], [20, 110], [190, 299]], {10, *range(100, 200), 299})
    assert len(caught) == 1
    assert numbers_in(clips.data) == clips.indices.tolist() == [[0, 9], [20, 99], [200, 298]]
    np.testing.assert_allclose(clips.seconds, clips.indices / 30)
    assert clips.facts()["lost_frames"] == [10, 110, 190, 299]
    assert "do not decode" in clips.summary()
    with np.load(clips.save(tmp_path / "clips.npz")) as saved:
        assert saved["lost_frames"].tolist() == [10, 110, 190, 299]


@given(
    frames=st.lists(st.lists(st.integers(0, 39), min_size=3, max_size=3), min_size=1, max_size=4),
    good=st.sets(st.integers(0, 39), min_size=1),
)
def test_indices_tell_the_truth_whatever_is_lost(numbered, frames, good):
    with warnings.catch_warnings(action="ignore"):
        clips = sample(numbered, frames, set(range(40)) - good, frame_count=40)
    nearest = [[min(sorted(good), key=lambda g: abs(g - i)) for i in clip] for clip in frames]
    assert numbers_in(clips.data) == clips.indices.tolist() == nearest
    assert set(clips.lost_frames) == set(np.ravel(frames)) - good


@pytest.mark.filterwarnings("ignore::vidkit.errors.VidkitWarning")
def test_a_substitute_stays_within_the_frame_range(numbered):
    clips = sample(numbered, [[0]], set(range(50, 58)), frame_range=(50, 60))
    assert clips.indices.tolist() == [[58]]


@pytest.mark.filterwarnings("ignore::vidkit.errors.VidkitWarning")
def test_a_video_of_which_nothing_decodes_is_an_error(numbered):
    with pytest.raises(DamagedFrameError, match="none of its frames 0 to 299 decodes"):
        sample(numbered, [[5]], set(range(300)))


def test_a_file_with_a_bad_stretch_gives_the_frames_it_names(numbered, tmp_path):
    content = bytearray(numbered.read_bytes())
    start = len(content) * 2 // 5
    content[start : start + 3000] = bytes(3000)
    path = tmp_path / "holed.mp4"
    path.write_bytes(content)
    sampler = vidkit.sampler("sliding", frames_per_clip=10, fps=30)
    with pytest.warns(VidkitWarning, match="is damaged") as caught:
        clips = vidkit.sample_clips(path, sampler=sampler, transform=WHOLE_FRAME)
    assert len(caught) == 1
    assert clips.lost_frames
    assert numbers_in(clips.data) == clips.indices.tolist()
