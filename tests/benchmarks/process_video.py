"""`process_video(file, 4)` beside torchvision's `VideoClips` and transforms.

python -m tests.benchmarks.process_video [FILE...]
"""

import io
import sys
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path

import torch
from torchvision.datasets.samplers import UniformClipSampler
from torchvision.datasets.video_utils import VideoClips
from torchvision.transforms.v2 import functional

from tests.benchmarks.timing import in_turns
from tests.material import SHARED
from vidkit.compat import process_video

CLIPS = 4
TARGETS = {"cockatoo_yuv420.mp4": 6, "R6llTwEh07w.mp4": 3, "SOX5yA1l24A.mp4": 3}


def with_torchvision(path):
    with redirect_stderr(io.StringIO()):  # Its progress bar.
        video = VideoClips([str(path)], 16, frame_rate=4, output_format="TCHW")
    clips = []
    for candidate in UniformClipSampler(video, CLIPS):
        frames = functional.to_dtype(video.get_clip(candidate)[0], scale=True)
        resized = functional.resize(frames, [128, 171], antialias=False)
        clips.append(functional.center_crop(resized, [112]).transpose(0, 1))
    return torch.stack(clips)


def main(files):
    print("| file | vidkit | torchvision | ratio | target |\n|---|---|---|---|---|")
    missed = False
    for path in files:
        ours, theirs = partial(process_video, path, CLIPS), partial(with_torchvision, path)
        torch.testing.assert_close(ours(), theirs(), atol=3 / 255, rtol=0)
        seconds = in_turns({"vidkit": ours, "torchvision": theirs}, rounds=5)
        ratio, target = seconds["torchvision"] / seconds["vidkit"], TARGETS.get(path.name, 0)
        times = " | ".join(f"{each * 1000:.0f} ms" for each in seconds.values())
        print(f"| {path.name} | {times} | {ratio:.1f}x | {target or ''} |")
        missed |= ratio < target
    return missed


if __name__ == "__main__":
    given = [Path(each) for each in sys.argv[1:]]
    sys.exit(main(given or [SHARED / "real/videos" / name for name in TARGETS]))
