"""Store one of everything, for later versions to open: `python write.py FOLDER`.

Run it with a release installed, in a neutral folder such as /data, since outputs name their
sources. Then copy the folder here under the release's name. Never rewrite an earlier release's.
"""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

import vidkit
from vidkit.testing import write_video

#: git keeps no modification times, and a batch compares them.
SOURCE_TIME = 1_700_000_000
BATCHES = {
    "clips": "in/walk.mp4 --sampler tsn --sampler-segments 2 --seed 4 "
    "--transform resize_crop --transform-short-side 16 --transform-crop-size 16",
    "features": "in/record.pkl --loader youtube8m --loader-max-len 4",
    "motion": "in/walk.mp4 --save-model --event-clips --ignore 0,0,16,4 "
    "--subtractor mog2 --subtractor-history 300",
    "audit": "in --sampler tsn",
}


def walk():
    """Four seconds of 64x48, in which a square crosses from frame 15 to frame 34."""
    frames = np.full((40, 48, 64, 3), 90, np.uint8)
    for step in range(20):
        frames[15 + step, 18:34, 2 * step : 2 * step + 16] = 230
    return frames


def write():
    from vidkit.widgets import AuditPanel, ClipsPanel, FeaturesPanel, MotionPanel

    Path("in").mkdir()
    write_video("in/walk.mp4", walk(), fps=10)
    codes = (np.arange(3 * 1024) % 256).astype(np.uint8).reshape(3, 1024)
    record = {"video": "abcd", "nframes": 3, "label": [3, 7], "feature": codes}
    Path("in/record.pkl").write_bytes(pickle.dumps(record | {"audio": codes[:, :128]}, 2))
    for path in Path("in").iterdir():
        os.utime(path, (SOURCE_TIME, SOURCE_TIME))

    for job, words in BATCHES.items():
        command = [sys.executable, "-m", "vidkit", job, *words.split(), "--out", job]
        subprocess.run(command, check=True)
        shutil.rmtree(Path(job, ".vidkit-batch"), ignore_errors=True)

    model = vidkit.subtractor("mog2", device="cpu").start()
    model.apply_many(walk()[:20])
    model.save("mog2.npz")

    panels = {
        "clips": ClipsPanel("in/walk.mp4", sampler={"name": "tsn", "segments": 2}, seed=4),
        "features": FeaturesPanel("in/record.pkl", loader={"name": "youtube8m", "max_len": 4}),
        "motion": MotionPanel("in/walk.mp4", padding_seconds=0.25),
        "audit": AuditPanel("in/walk.mp4", peers=False),
    }
    for job, panel in panels.items():
        with panel:
            panel.export(f"{job}-parameters.yaml")


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    write()
