import shutil

import numpy as np

from tests.clips.examples import run_examples
from tests.clips.fakes import numbers_in


def test_the_examples_give_each_models_input(numbered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(numbered, "video.mp4")
    names = run_examples("clips.md")
    assert names["tsn"].indices.tolist() == [[18, 55, 92, 129, 166, 203, 240, 277]]
    assert names["timesformer"].indices.tolist() == [[0, 36, 72, 109, 145, 182, 218, 255]] * 3
    slow = names["fast"].slow
    assert slow.indices[::3].tolist() == [[0, 20, 40, 63], [118, 138, 158, 181]]
    # The outer crops, put side by side again, show the whole painted number.
    left, right = slow.data[0::3, ..., :170], slow.data[2::3, ..., 85:]
    whole = np.concatenate([left, right], axis=-1) * 0.225 + 0.45
    assert numbers_in(whole) == slow.indices[::3].tolist()
