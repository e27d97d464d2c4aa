"""A pickle never runs code, and a small one never takes much time or memory."""

import io
import os
import pickle
import pickletools
import struct
import tracemalloc
from collections import OrderedDict
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import vidkit
from tests.features import python2
from tests.features.records import football_record, pickled, youtube8m_record
from vidkit.errors import SourceError
from vidkit_builtins.features import pickles
from vidkit_builtins.features.pickles import read_long_text, read_pickle

RECONSTRUCT = np.empty(0).__reduce__()[0]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("pickles") / "stranger.pkl"


class Reduced:
    """Pickles as the call, and the state, that it is given."""

    def __init__(self, *recipe):
        self.recipe = recipe

    def __reduce__(self):
        return self.recipe


def array_with(*state):
    return Reduced(RECONSTRUCT, (np.ndarray, (0,), b"b"), state)


def dtype_with(*state):
    return Reduced(np.dtype, ("u1", False, True), state)


def text(raw):
    return pickle.BINUNICODE + struct.pack("<I", len(raw)) + raw


def refusal(path):
    """The message that loading gives, having taken little memory."""
    tracemalloc.start()
    try:
        with pytest.raises(SourceError, match=path.name) as caught:
            vidkit.load_features(path)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()
    return str(caught.value)


@pytest.mark.parametrize("protocol", range(6))
def test_a_call_is_refused_by_name_and_not_made(path, tmp_path, protocol):
    made = tmp_path / "made"
    pickled(path, youtube8m_record(video=Reduced(os.mkdir, (str(made),))), protocol)
    assert f"'{os.mkdir.__module__}.mkdir', which is refused" in refusal(path)
    assert not made.exists()
    pickle.loads(path.read_bytes())
    assert made.exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (OrderedDict(a=1), "collections.OrderedDict"),
        (Reduced(getattr, (np.ndarray, "tofile")), "builtins.getattr"),
        (np.array([None]), "numpy.dtype object"),
        (np.array(["text"]), "numpy.dtype U4"),
        (np.zeros(1, "u1, f4"), "numpy.dtype V5"),
        (np.ma.zeros(1), "numpy.ma.core._mareconstruct"),
        (Reduced(np.ndarray, ((10**6, 10**6),)), "numpy.ndarray without data"),
        (Reduced(bytearray, (10**12,)), "bytes without data"),
        (Reduced(bytes, (10**12,)), "bytes without data"),
        (Reduced(RECONSTRUCT, (np.ndarray, (10**6, 10**6), b"b")), "a record is a dict"),
        (array_with(1, (10**6, 10**6), np.dtype("u1"), False, b"a"), "but has 1 bytes"),
        (array_with(1, (2**62, 4), np.dtype("u1"), False, b""), "but has 0 bytes"),
        (array_with(1, (-1,), np.dtype("u1"), False, b"a"), "not a list of sizes"),
        (array_with(1, (1,), np.dtype("u1"), False, [None]), "lacks its bytes"),
        (dtype_with(3, "|", None, ("a",), {"a": (np.dtype("u8"), 99)}, 1, 1, 0), "with fields"),
        (dtype_with(3, "|", (np.dtype("u8"), (10**9,)), None, None, 1, 1, 0), "with fields"),
        (youtube8m_record(feature=np.empty((10**12, 0), np.uint8)), "'feature' has the shape"),
        (youtube8m_record(nframes=1 << 9000), "a number has 9001 bits"),
        ([youtube8m_record(300)] * 50_000, "repeats its data"),
        ([youtube8m_record(0, label=[1] * 5000)] * 1000, "repeats its data"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_hostile_values_are_refused(path, content, message):
    assert message in refusal(pickled(path, content))


ENCODE_AGAIN = b"h\x00h\x01R0"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"Nr\xff\xff\xff\x7f.", "under the number 2147483647"),
        (b"Np99999999999\n.", "under the number"),
        (b"h\x05.", "a value that it never gave"),
        (b"\x8e" + struct.pack("<Q", 2**40) + b"abc.", "claims more data than it has"),
        (b"\x96" + struct.pack("<Q", 2**63) + b"abc.", "claims more data than it has"),
        (b"X\xff\xff\xff\xffabc.", "claims more data than it has"),
        (b"(ios\nmkdir\n.", "'os.mkdir', which is refused"),
        (b"\x82\x01.", "EXT1 is refused"),
        (b"NQ.", "BINPERSID is refused"),
        (b"cnumpy\nndarray\n)\x81.", "NEWOBJ is refused"),
        (b"cnumpy\ndtype\n}b.", "not a new array or dtype"),
        (pickle.dumps(np.zeros(1), 2)[:-1] + b"Nb.", "not a new array or dtype"),
        (b"c_codecs\nencode\n" + text(b"a") + text(b"zlib") + b"\x86R.", "encode as zlib"),
        (
            b"c_codecs\nencode\nq\x000"
            + (text(b"a" * 4000) + text(b"latin1") + b"\x86q\x01")
            + ENCODE_AGAIN * 100,
            "far more than its size",
        ),
        (b"\x80\x06N.", "protocol 6"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_hostile_opcodes_are_refused(path, content, message):
    path.write_bytes(content)
    assert message in refusal(path)


def test_the_flags_and_size_in_a_dtype_are_not_believed(path):
    lying = dtype_with(3, "|", None, None, None, 8, 8, 63)
    array = read_pickle(pickled(path, array_with(1, (2,), lying, False, b"ab")))
    assert (array.tolist(), array.dtype.hasobject, array.itemsize) == ([97, 98], False, 1)


@pytest.mark.parametrize(
    "value",
    [
        b")" + b"\x85" * 200_000,
        b"]" * 100_000 + b"a" * 99_999,
        b")q\x00" + b"h\x00\x86q\x00" * 200,
        b"]q\x00h\x00a",
    ],
    ids=["deep tuple", "deep list", "doubling tuple", "list in itself"],
)
@pytest.mark.parametrize(
    "place",
    [b"}%bNs.", b"\x8f(%b\x90.", b"(%b\x91.", b"cbuiltins\nset\n%b\x85R.", b"%b."],
    ids=["key", "set", "frozenset", "set call", "alone"],
)
def test_deep_and_shared_values_are_never_hashed_walked_or_printed(path, value, place):
    path.write_bytes(place % value)
    with pytest.raises(SourceError) as caught:
        vidkit.load_features(path)
    assert len(str(caught.value)) < 200


def test_too_many_opcodes_are_refused(path, monkeypatch):
    monkeypatch.setattr(pickles, "_MOST_OPCODES", 1000)
    assert "more than 1,000 pickle opcodes" in refusal(pickled(path, [None] * 1000))


def test_a_wide_array_without_rows_is_not_padded(path):
    pickled(path, football_record(image_feature=np.empty((0, 10**9))))
    with pytest.raises(SourceError, match="a width is 1 to"):
        vidkit.load_features(path, vidkit.feature_loader("football_action", any_width=True))


PLAIN = st.recursive(
    st.none()
    | st.integers(-(2**100), 2**100)
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary(),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(max_size=9), inner),
    max_leaves=12,
)
NUMERIC = arrays.arrays(
    arrays.integer_dtypes() | arrays.floating_dtypes() | arrays.boolean_dtypes(),
    arrays.array_shapes(min_dims=0, max_dims=4, min_side=0),
)


@given(PLAIN, st.integers(0, 5))
def test_plain_data_comes_back_equal(path, content, protocol):
    assert read_pickle(pickled(path, content, protocol)) == content
    path.write_bytes(pickletools.optimize(path.read_bytes()))
    assert read_pickle(path) == content


@given(NUMERIC, st.integers(0, 5), st.randoms())
def test_arrays_come_back_equal_in_any_memory_order(path, array, protocol, random):
    array = array.transpose(random.sample(range(array.ndim), array.ndim))
    for found in read_pickle(pickled(path, [array, array], protocol)):
        np.testing.assert_array_equal(found, array, strict=True)


@given(st.integers(2000, 100_000), st.sampled_from([(0, 256), (0, 128), (128, 256), (191, 196)]))
def test_long_arrays_stored_as_text_come_back_equal(path, size, bounds):
    array = np.random.default_rng(size).integers(*bounds, size, np.uint8)
    found, _, after = read_pickle(pickled(path, [array, "€" * size, 7], 2))
    np.testing.assert_array_equal(found, array)
    assert after == 7


@pytest.mark.parametrize("spoilt", [b"\x80", b"\xc3", b"\xc3a", b"\xc4\x80", b"\xe2\x82\xac"])
def test_long_text_that_is_not_latin_1_makes_no_array(path, spoilt):
    path.write_bytes(
        b"c_codecs\nencode\n" + text(b"a" * 5000 + spoilt) + text(b"latin1") + b"\x86R."
    )
    assert "not stored as Latin-1" in refusal(path)


NARROW = {"feature": np.ones((2, 3), np.uint8), "audio": np.ones((2, 2), np.uint8)}
VALID = [
    dumps(content, protocol)
    for content in (
        youtube8m_record(np.int32(2), **NARROW),
        [youtube8m_record(2, **NARROW)] * 2,
        football_record(image_feature=np.ones((2, 2), np.float32), audio_feature=np.ones((1, 2))),
    )
    for dumps, protocols in ((pickle.dumps, range(6)), (python2.dumps, (0, 2)))
    for protocol in protocols
]
EDITS = st.tuples(
    st.floats(0, 1),
    st.integers(0, 3),
    st.binary(max_size=3)
    | st.sampled_from([op.code.encode("latin-1") for op in pickletools.opcodes]),
)


@pytest.mark.slow
@settings(max_examples=1500)
@given(st.sampled_from(VALID), st.lists(EDITS, min_size=1, max_size=3))
@pytest.mark.filterwarnings("ignore")
def test_a_mutated_file_gives_a_result_or_a_vidkit_error(path, content, edits):
    # The arrays are narrow so that edits land on opcodes more than on data.
    for share, dropped, inserted in edits:
        at = int(share * len(content))
        content = content[:at] + inserted + content[at + dropped :]
    path.write_bytes(content)
    loaders = [
        vidkit.feature_loader(name, max_len=4, any_width=True)
        for name in ("youtube8m", "football_action")
    ]
    for loader in (None, *loaders):
        with suppress(vidkit.VidkitError):
            features = vidkit.load_features(path, loader)
            assert features.to_dict()["rgb_data"].dtype == np.float32
            assert features.summary().encode()


@given(st.text("a\x7f\x80\xbf\xc0\xffĀ", min_size=1), st.sampled_from([b"", b"\x80", b"\xc3"]))
@pytest.mark.parametrize("before", [0, 35_995])
def test_long_text_equals_pythons_own_conversion(before, tail, stray):
    utf8 = b"a" * before + tail.encode() + stray
    try:
        expected = utf8.decode().encode("latin-1")
    except UnicodeError:
        expected = None
    assert read_long_text(io.BytesIO(utf8), len(utf8)).latin1 == expected
