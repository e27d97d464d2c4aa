"""Reading long lists: the time for 100,000 rows, and the peak memory for a million.

python -m tests.benchmarks.lists
"""

import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

TARGET_SECONDS, TARGET_MB = 3, 400
CLASSES = [f"playing game {number}" for number in range(400)]


def write_list(folder, layout, count, *, with_files):
    folder.mkdir()
    with (folder / "list.csv").open("w") as file:
        file.write("label,youtube_id,time_start,time_end,split\n" * (layout == "kinetics"))
        for row in range(count):
            label, video, start = CLASSES[row % 400], f"{row:011x}", row % 300
            name = f"{label.replace(' ', '_')}/{video}_{start:06}_{start + 10:06}.mp4"
            kinetics = f"{label},{video},{start},{start + 10},train"
            print(kinetics if layout == "kinetics" else f"{name} {row % 400}", file=file)
            if with_files:
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).touch()
    return folder / "list.csv"


def read(path):
    import warnings

    from vidkit import read_list

    warnings.simplefilter("ignore")
    start = perf_counter()
    count = len(read_list(path))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(count, perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def main():
    met = []
    cases = [
        ("kinetics", 100_000, True),
        ("kinetics", 100_000, False),
        ("kinetics", 1_000_000, False),
        ("videos", 1_000_000, False),
    ]
    for layout, count, with_files in cases:
        with TemporaryDirectory() as folder:
            path = write_list(Path(folder, "data"), layout, count, with_files=with_files)
            told = subprocess.check_output([sys.executable, "-m", __spec__.name, path])
        found, seconds, megabytes = map(float, told.split())
        assert found == count
        met.append(seconds < TARGET_SECONDS if count == 100_000 else megabytes < TARGET_MB)
        files = "present" if with_files else "missing"
        print(f"{count:,} rows of {layout}, files {files}: {seconds:.2f} s, {megabytes:.0f} MB")
    print(f"Targets: 100,000 rows in {TARGET_SECONDS} s, a million in {TARGET_MB} MB.")
    sys.exit(not all(met))


if __name__ == "__main__":
    read(sys.argv[1]) if sys.argv[1:] else main()
