"""Models whose rows tell what they were given."""

from pathlib import Path

import numpy as np

import vidkit
from vidkit.testing import read_number, write_video


class Reading(vidkit.RunningModel):
    name = "numbers"
    sample_rate = 8000

    def prepare(self, frame):
        return np.full((3, 1, 1), read_number(frame), np.float32)

    def embed(self, clips):
        return np.tile(clips[:, 0, :, 0, 0], self.copies)

    def embed_sound(self, samples):
        return np.stack([np.abs(samples).max(axis=1), np.full(len(samples), samples.shape[1])], 1)


class Numbers(vidkit.Model):
    """A row is the numbers painted on its frames, or its sound's peak and length."""

    name = "numbers"

    length: int = 1
    """Frames in a clip."""
    copies: int = 1
    """How often a row repeats them."""

    def start(self):
        running = Reading()
        running.frames_per_clip, running.copies = self.length, self.copies
        return running


class Looking(vidkit.RunningModel):
    name = "colours"

    def prepare(self, frame):
        return frame.mean(axis=(0, 1), dtype=np.float32)[:, None, None]

    def embed(self, clips):
        return clips.mean(axis=(2, 3, 4))

    def embed_text(self, texts):
        return np.float32([[word in text for word in ("red", "green", "blue")] for text in texts])


class Colours(vidkit.Model):
    """A row is the mean red, green and blue, or whether a text names them."""

    name = "colours"

    length: int = 1
    """Frames in a clip."""

    def revision(self):
        return Path("revision").read_text() if Path("revision").exists() else None

    def start(self):
        running = Looking()
        running.frames_per_clip = self.length
        return running


def painted(path, colours):
    """A video at 5 fps with a second of red, green or blue for each letter of `colours`."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    levels = np.eye(3, dtype=np.uint8)[["rgb".index(each) for each in colours]] * 200
    return write_video(path, np.tile(levels.repeat(5, 0)[:, None, None], (1, 48, 64, 1)), fps=5)


def colour_onnx(path, shape="N,3,32,32"):
    """A model whose three outputs are its input's mean red, green and blue."""
    import onnx

    axes = list(range(2, shape.count(",") + 1))
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 13]>
        colour (float[{shape}] given) => (float[?,3] out) {{
            out = ReduceMean <axes = {axes}, keepdims = 0> (given)
        }}""")
    onnx.save(model, path)
    return path
