"""How much of a 30-minute MP4 a web server sends for a few frames, with nothing cached or an index.

python -m tests.benchmarks.remote [FILE]
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.opening import write_long
from tests.servers import serving

TARGET = 0.05
ONE_CLIP = (
    "import sys, vidkit; vidkit.sample_clips(sys.argv[1], start_seconds=900, end_seconds=910)"
)
TWO_FRAMES = "import sys, vidkit; v = vidkit.open(sys.argv[1]); v[[len(v) // 3, 2 * len(v) // 3]]"
TURNS = {
    "two frames, first open": (TWO_FRAMES, "a"),
    "one clip, first open": (ONE_CLIP, "b"),
    "one clip, index saved": (ONE_CLIP, "b"),
}


def main():
    with TemporaryDirectory() as folder:
        path = Path(sys.argv[1]) if sys.argv[1:] else write_long(Path(folder, "long.mp4"))
        size, shares = path.stat().st_size, []
        with serving(path.parent) as server:
            for turn, (code, cache) in TURNS.items():
                os.environ["VIDKIT_CACHE"] = str(Path(folder, cache))
                server.sent_bytes, server.requests = 0, []
                subprocess.check_call([sys.executable, "-c", code, f"{server.url}/{path.name}"])
                shares.append(server.sent_bytes / size)
                print(
                    f"{turn}: {server.sent_bytes / 1e6:.2f} of {size / 1e6:.0f} MB, "
                    f"{shares[-1]:.2%}, in {len(server.requests)} requests"
                )
    print(f"Target: under {TARGET:.0%}.")
    sys.exit(max(shares) >= TARGET)


if __name__ == "__main__":
    main()
