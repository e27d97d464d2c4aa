"""How much of a 30-minute MP4 a web server sends for one clip, without and with a saved index.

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


def main():
    with TemporaryDirectory() as folder:
        path = Path(sys.argv[1]) if sys.argv[1:] else write_long(Path(folder, "long.mp4"))
        os.environ["VIDKIT_CACHE"] = str(Path(folder, "cache"))
        size = path.stat().st_size
        with serving(path.parent) as server:
            for turn in ("first open", "index saved"):
                server.sent_bytes = 0
                subprocess.check_call([sys.executable, "-c", ONE_CLIP, f"{server.url}/{path.name}"])
                share = server.sent_bytes / size
                print(f"{turn}: {server.sent_bytes / 1e6:.2f} of {size / 1e6:.0f} MB, {share:.2%}")
    print(f"Target: under {TARGET:.0%} with a saved index.")
    sys.exit(share >= TARGET)


if __name__ == "__main__":
    main()
