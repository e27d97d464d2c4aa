"""How many edited copies, black and frozen videos the audit finds in real footage, and wrongly.

    python -m tests.benchmarks.audit_quality SHARED/real SCRATCH_FOLDER

It needs the ffmpeg program. What it makes is kept, so a second run goes on from there. The targets
are 95% of the copies of clips in which something moves, and no false pair.
"""

import csv
import random
import subprocess
import sys
import tarfile
from collections import Counter
from pathlib import Path

import vidkit

# The audit's thresholds were set on these people, cameras and videos.
TUNED_ON = (
    "daria", "denis", "eli", "bwi", "lope", "i2r", "salonga", "rfmanz", "youngsoul", "intel",
    "R6ll", "RATRACE", "flipping", "v_Soccer",
)  # fmt: skip
VIDEOS = ("SOX5*", "S001*", "cockatoo*", "demo_skeleton*", "hmdb51*", "nasa_13013.mp4", "vtest*")
X264 = "-preset veryfast -crf 24"
CODECS = ["-preset veryfast -crf 29", "-c:v mpeg4 -q:v 7", "-c:v mpeg2video -q:v 6 -strict -1"]
CODECS += ["-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -crf 38 -b:v 0"]
MOST_SECONDS = 10


def ffmpeg(source, target, filters, codec=X264):
    if not target.exists():
        scratch = target.parent.with_name("partial" + target.suffix)
        even = "crop=trunc(iw/2)*2:trunc(ih/2)*2"
        words = f"-an -vf {filters},{even} -pix_fmt yuv420p -threads 1 {codec}".split()
        start = ["ffmpeg", "-v", "fatal", "-y", "-t", str(MOST_SECONDS), "-i", source]
        subprocess.run([*start, *words, scratch], check=True)
        scratch.replace(target)


def edits(rng, seconds):
    """FFmpeg's filters for each kind of copy."""
    scale, kept = rng.choice([0.45, 0.6, 0.75, 1.4]), rng.uniform(0.6, 0.9) * seconds
    start = rng.uniform(0, seconds - kept)
    bars = rng.choice(["iw:trunc(ih*0.667)*2", "trunc(iw*0.72)*2:ih", "iw+24:ih+40"])
    kinds = {
        "encoded": "null",
        "resized": f"scale=trunc(iw*{scale}/2)*2:-2",
        "trimmed": f"trim={start:.3f}:{start + kept:.3f},setpts=PTS-STARTPTS",
        "letterboxed": f"pad={bars}:(ow-iw)/2:(oh-ih)/2",
        "brightened": "eq=" + rng.choice(["brightness=0.08", "brightness=0.2", "gamma=1.5"]),
        "another rate": f"fps={rng.choice([10, 15, 20, 24, 50])}",
    }
    return kinds | {"three at once": ",".join(rng.sample(list(kinds.values())[1:], 3))}


def footage(real, scratch):
    for archive in [real / "weizmann.tar.gz", *(real / "scenes").glob("*.tar.gz")]:
        if not (scratch / archive.name.removesuffix(".tar.gz")).exists():
            with tarfile.open(archive) as packed:
                videos = [each for each in packed if each.name.endswith((".avi", ".mp4"))]
                packed.extractall(scratch, videos, filter="data")
    clips = [*scratch.glob("weizmann/*/*"), *(real / "card/clips").iterdir()]
    clips += [path for name in VIDEOS for path in (real / "videos").glob(name)]
    scenes = {path.parent.name: path for path in scratch.glob("*/video.mp4")}
    return dict(sorted(({path.stem: path for path in clips} | scenes).items()))


def audit(sources, out):
    return vidkit.run_batch({"name": "audit", "peers": False}, sources, out, progress=False).report


def main(real, scratch):
    (made := scratch / "made").mkdir(parents=True, exist_ok=True)
    clips = footage(real, scratch)
    with (real / "card/clips.csv").open(encoding="utf-8") as file:
        card = {Path(row["file"]).stem: row for row in csv.DictReader(file)}
    held_out = [name for name in clips if not name.startswith(TUNED_ON)]
    for name in held_out:
        rng, original = random.Random(f"{name} 2"), made / f"{name}~original.mkv"
        ffmpeg(clips[name], original, r"scale=min(iw\,480):-2", "-preset veryfast -crf 16")
        with vidkit.open(original) as video:
            seconds = video.info.duration_seconds
        for kind, filters in edits(rng, seconds).items():
            codec = rng.choice(CODECS) if kind == "encoded" else X264
            ffmpeg(original, made / f"{name}~{kind}.mkv", filters, codec)
        if rng.random() < 0.5:
            hold = "trim=end_frame=1,loop=74:1,setpts=N/25/TB,fps=25"
            ffmpeg(original, made / f"{name}~frozen.mkv", hold, rng.choice([X264, *CODECS]))
            ffmpeg(original, made / f"{name}~black.mkv", "lutyuv=y=16+val/60:u=128:v=128")

    report = audit(made, scratch / "audit-made")
    pairs = {frozenset((row["source"], row["other_source"])) for row in report.duplicates}
    found, total, missed = Counter(), Counter(), []
    for file in report:
        name, kind = Path(file.name).stem.split("~")
        if kind in ("black", "frozen"):
            is_found = kind in file.problems
        else:
            is_found = frozenset((file.name, f"{name}~original.mkv")) in pairs
            found["wrongly black or frozen"] += bool({"black", "frozen"} & {*file.problems})
            total["wrongly black or frozen"] += 1
            if kind == "original":
                continue
            is_still = name in card and card[name]["label"] == "vacant"
            kind = "copies of vacant scenes" if is_still else f"copies, {kind}"
        found[kind] += is_found
        total[kind] += 1
        missed += [file.name] * (not is_found)
    false = [pair for pair in pairs if len({name.split("~")[0] for name in pair}) > 1]
    print(f"{len(held_out)} held-out clips; {len(report.keep)} kept. Missed:", *missed)
    for kind in sorted(total):
        print(f"{kind}: {found[kind]} of {total[kind]}")
    moving = [kind for kind in total if kind.startswith("copies,")]
    recall = sum(found[kind] for kind in moving) / sum(total[kind] for kind in moving)
    print(f"copies in which something moves: {recall:.1%}; false pairs: {false}")

    report = audit(list(clips.values()), scratch / "audit-real")
    print(f"{len(report)} clips as they are: {report.counts()}")
    for row in report.duplicates:
        names = [Path(row[column]).stem for column in ("source", "other_source")]
        # Some of the card's clips are cut from others.
        is_true = len({card[name]["path"] if name in card else name for name in names}) == 1
        print("cut from:" if is_true else "FALSE:", *names, row["offset_seconds"], row["score"])
        false += [names] * (not is_true)
    return recall >= 0.95 and not false


if __name__ == "__main__":
    sys.exit(not main(*map(Path, sys.argv[1:])))
