"""Pickles as Python 2 with NumPy 1 wrote them."""

import io
import pickle
import struct


class _Pickler(pickle._Pickler):
    """Writes `str` and `bytes` alike as Python 2's `str`."""

    def save_string(self, value):
        raw = value.encode() if isinstance(value, str) else value
        if not self.bin:
            self.write(pickle.STRING + repr(raw)[1:].encode() + b"\n")
        elif len(raw) < 256:
            self.write(pickle.SHORT_BINSTRING + bytes([len(raw)]) + raw)
        else:
            self.write(pickle.BINSTRING + struct.pack("<i", len(raw)) + raw)
        self.memoize(value)

    dispatch = pickle._Pickler.dispatch | {str: save_string, bytes: save_string}


def dumps(content, protocol):
    buffer = io.BytesIO()
    _Pickler(buffer, protocol).dump(content)
    return buffer.getvalue().replace(b"cnumpy._core.", b"cnumpy.core.")
