"""Models whose rows tell what they were given."""

import numpy as np

import vidkit
from vidkit.testing import read_number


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
