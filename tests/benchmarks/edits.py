"""Edits of real footage whose transitions are known, for `tests.benchmarks.shots`.

Each take is free of cuts. No take of `tuning` is in `held-out`, though Weizmann's share a wall.
"""

import json
import tarfile
from pathlib import Path

import cv2
import numpy as np

import vidkit
from tests.material import SHARED
from vidkit.testing import write_video

# By set and scene: each take's file, and its frames if the file has cuts or a title card.
FOOTAGE = {
    "tuning": [
        ["videos/R6llTwEh07w.mp4"],
        ["videos/flipping_a_pancake.mkv"],
        ["videos/hmdb51_Turnk_r_Pippi_Michel_cartwheel_f_cm_np2_le_med_6.avi"],
        ["videos/v_SoccerJuggling_g23_c01.avi"],
        ["videos/nasa_13013.mp4 240 390"],
        ["videos/vtest.avi"],
        ["canoe/video.mp4 800 1100"],
        ["office/video.mp4 560 900"],
        ["HighwayI/video.mp4"],
        ["card/clips/intel-room_onebyonepe_6.mp4"],
        ["card/clips/chimp-pool_chimp.mp4"],
        ["card/clips/rfmanz-yard_night_6.mp4 0 120"],
        ["card/clips/i2r-curtain_curtain_71.mp4"],
        [f"weizmann/walk/{name}_walk.avi" for name in ("daria", "denis", "eli", "ido")],
    ],
    "held-out": [
        ["videos/cockatoo_yuv420.mp4"],
        ["videos/SOX5yA1l24A.mp4 0 138"],
        ["videos/SOX5yA1l24A.mp4 138 219"],
        ["videos/SOX5yA1l24A.mp4 219 292"],
        ["videos/RATRACE_wave_f_nm_np1_fr_goo_37.avi"],
        ["videos/S001C001P001R001A001_rgb.avi"],
        ["videos/demo_skeleton.mp4"],
        ["CAVIAR2/video.mp4"],
        ["fall/video.mp4 1400 1600"],
        ["traffic/input 900 1300"],
        ["highway/input 600 1000"],
        ["card/clips/candela_Candela_m1_0.mp4"],
        ["card/clips/bgslib-road_video_2.mp4"],
        ["card/clips/adith-plaza_cctv_0.mp4"],
        ["card/clips/youngsoul_atv_22.mp4"],
        [f"weizmann/jack/{name}_jack.avi" for name in ("ira", "lena", "lyova", "moshe")],
    ],
}
TRANSITIONS = {"cut": 0.5, "similar": 0.2, "dissolve": 0.18, "fade": 0.12}
EFFECTS = {"": 0.42, "flash": 0.2, "pan": 0.2, "held": 0.06, "caption": 0.06, "exposure": 0.06}


def unpack(folder):
    real = SHARED / "real"
    for archive in (
        *real.glob("scenes/*.gz"),
        *real.glob("ground-truth/*.gz"),
        *real.glob("w*.gz"),
    ):
        if not (folder / archive.name.partition(".")[0]).exists():
            with tarfile.open(archive) as tar:
                tar.extractall(folder, [m for m in tar if "truth" not in m.name], filter="data")


def film(rng, folder, take, count, size, zoom, effect):
    """`count` frames of a take, from a random start, seen through a window."""
    name, *limits = take.split()
    path = SHARED / "real" / name
    with vidkit.open(path if path.exists() else folder / name) as video:
        start, stop = map(int, limits or (0, len(video)))
        last = stop - start - 1
        places = np.arange(count) + rng.integers(max(1, last - count))
        indices = start + abs(last - abs(last - places) % (2 * last))  # A short take turns back.
        if effect == "held":  # As in animation, or after a change of frame rate.
            indices = indices[np.arange(count) - np.arange(count) % rng.integers(2, 6)]
        frames = video[indices].pixels
    zoom = 2.2 if effect == "pan" else zoom
    whole = np.array(frames.shape[2:0:-1])
    window = np.array(size) * min(whole / size) / zoom
    # A closer view keeps the middle, where the subject is.
    corners = np.tile((whole - window) * rng.uniform(0.3, 0.7, 2), (count + 1, 1))
    if effect == "pan":  # By more than the window's width, in 4 to 12 frames.
        length = rng.integers(4, 13)
        share = np.clip((np.arange(count + 1) - (count - length) // 2) / length, 0, 1)
        share = (3 * share**2 - 2 * share**3)[:: rng.choice([1, -1])]
        corners[:, 0] = share * (whole - window)[0]
    shutter, shot = rng.choice([0, 0.5]), []
    for place, frame in enumerate(frames):
        (left, top), (width, height) = corners[place].astype(int), window.astype(int)
        if (blur := int(shutter * abs(corners[place + 1, 0] - corners[place, 0]))) > 1:
            frame = cv2.blur(frame, (blur, 1))
        how = cv2.INTER_AREA if width > 2 * size[0] else cv2.INTER_LINEAR
        shot.append(
            cv2.resize(frame[top : top + height, left : left + width], size, None, 0, 0, how)
        )
    if effect == "flash":
        _flash(rng, shot)
    for frame in shot[count // 2 :]:
        if effect == "caption":
            corner, scale = (size[0] // 8, size[1] * 9 // 10), size[0] / 500
            cv2.putText(frame, "So that is what we did next", corner, 0, scale, (255,) * 3, 2)
        elif effect == "exposure":
            cv2.convertScaleAbs(frame, frame, 0.6 if count % 2 else 1.5)
    return shot


def _flash(rng, shot):
    """One to four frames, from a little brighter to white, and stronger on one side."""
    length, strength = rng.integers(1, 5), rng.uniform(0.3, 1.5)
    across = np.linspace(1, rng.uniform(0.4, 1), shot[0].shape[1], dtype=np.float32)[:, None]
    decay = rng.choice([0.55, 1])
    for step in range(length):
        place, light = len(shot) // 2 + step, across * np.float32(strength * decay**step)
        shot[place] = np.clip(shot[place] * (1 + 1.5 * light) + 120 * light, 0, 255).astype("u1")


def _draw(rng, chances):
    return str(rng.choice(list(chances), p=list(chances.values())))


def _mix(one, other, share):
    return cv2.addWeighted(one, 1 - share, other, share, 0)


def edit(rng, folder, scenes, size, shot_count, truth):
    """Yield frames. `truth` gets `(kind, first, last)`: where a new shot may be said to start."""
    kinds = ["", *(_draw(rng, TRANSITIONS) for _ in range(shot_count - 1)), ""]
    spans = [int(rng.integers(6, 31)) * (kind in ("dissolve", "fade")) for kind in kinds]
    done, tail, scene, take, zoom = 0, [], None, None, 1
    for kind, span, next_span in zip(kinds, spans, spans[1:], strict=False):
        if kind != "similar":
            scene = rng.choice([each for each in range(len(scenes)) if each != scene])
            take, zoom = rng.choice(scenes[scene]), 1
        elif len(scenes[scene]) > 1:  # Another person, before the same fixed camera.
            take, kind = rng.choice([each for each in scenes[scene] if each != take]), "jump"
        else:  # The same scene at another time, from closer or further.
            zoom = rng.uniform(1.2, 1.7) if zoom == 1 else 1
        is_short = not (span or next_span) and rng.random() < 0.2
        length = rng.integers(3, 11) if is_short else rng.integers(20, 60)
        effect = "" if is_short else _draw(rng, EFFECTS)
        effect = "" if effect == "pan" and kind in ("similar", "jump") else effect
        shot = film(rng, folder, take, span + length + next_span, size, zoom, effect)
        zoom = 2.2 if effect == "pan" else zoom
        shares = np.arange(1, span + 1) / (span + 1)
        if kind == "dissolve":
            shot[:span] = map(_mix, tail, shot, shares)
        elif kind == "fade":
            blank = np.full_like(shot[0], rng.choice([0, 0, 0, 255]))
            half, hold = span // 2, [blank] * rng.choice([0, 1, 2, 8])
            out = [_mix(tail[n], blank, (n + 1) / (half + 1)) for n in range(half)]
            back = [_mix(blank, shot[n], (n + 1) / (half + 1)) for n in range(half)]
            shot[:half], span = out + hold + back, 2 * half + len(hold)
        if kind:
            truth["transitions"].append((kind, done, done + span))
        shot, tail = shot[: len(shot) - next_span], shot[len(shot) - next_span :]
        truth["effects"].append((effect, done, done + len(shot)))
        done += len(shot)
        yield from shot


def made(folder: Path, footage, seed, size=(640, 360), shot_count=25):
    """An edit and its truth, written unless they are in `folder`. One in four is letterboxed."""
    path = folder / f"{footage}-{seed}-{size[1]}p.mp4"
    if not path.with_suffix(".json").exists():
        unpack(folder)
        rng, truth = np.random.default_rng(seed), {"transitions": [], "effects": []}
        bar = size[1] // 8 * (seed % 4 == 3)
        inner = size[0], size[1] - 2 * bar
        frames = edit(rng, folder, FOOTAGE[footage], inner, shot_count, truth)
        boxed = (cv2.copyMakeBorder(each, bar, bar, 0, 0, cv2.BORDER_CONSTANT) for each in frames)
        # Keyframes come at fixed times, as from a broadcast, so that they give no cut away.
        options = {"preset": "veryfast", "g": "60", "sc_threshold": "0"}
        write_video(path, boxed, fps=25, options=options | {"crf": str(20 + seed % 3 * 4)})
        path.with_suffix(".json").write_text(json.dumps(truth))
    return path, json.loads(path.with_suffix(".json").read_text())
