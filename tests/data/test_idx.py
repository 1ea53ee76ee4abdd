import gzip
import struct
import tracemalloc

import numpy as np
import pytest

from mistakebound import load_idx
from mistakebound.data.options import ReadOptions
from mistakebound.data.source import open_source
from mistakebound.errors import InputError

CODES = {"uint8": 0x08, "int8": 0x09, "int16": 0x0B, "int32": 0x0C, "float32": 0x0D, "float64": 0x0E}
IMAGES = np.random.default_rng(0).integers(0, 256, (200, 4, 5), np.uint8)
LABELS = np.arange(200, dtype=np.uint8) % 3


def idx(array):
    header = struct.pack(f">HBB{array.ndim}I", 0, CODES[array.dtype.name], array.ndim, *array.shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def test_values_are_big_endian(write):
    assert load_idx(write(bytes.fromhex("00000C01 00000002 00000007 00000102"))).tolist() == [7, 258]


@pytest.mark.parametrize("dtype", CODES)
def test_every_type_comes_back_native_and_writable(write, dtype):
    array = load_idx(write(gzip.compress(idx(IMAGES.astype(dtype))), "images.gz"))
    np.testing.assert_array_equal(array, IMAGES.astype(dtype), strict=True)
    assert array.flags.writeable


@pytest.mark.parametrize(("name", "pack"), [("plain", bytes), ("packed.gz", gzip.compress)])
def test_a_false_promise_is_refused_before_allocation(write, name, pack):
    path = write(pack(bytes.fromhex("00000803 7fffffff 0000001c 0000001c 0102")), name)
    tracemalloc.start()
    with pytest.raises(InputError, match=r"promises 2147483647 × 28 × 28 values .* holds 2\."):
        load_idx(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 << 20
    with pytest.raises(InputError, match="promises 200 values"):
        load_idx(write(pack(idx(LABELS) + b"\0"), name))


@pytest.mark.parametrize("content", [b"", b"1 1:1\n", bytes.fromhex("00000803 00000001")])
def test_other_files_are_refused(write, content):
    with pytest.raises(InputError, match="IDX header"):
        load_idx(write(content))


@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".gz", gzip.compress)])
def test_images_stream_as_rows_with_labels_found_by_name(write, tiny_blocks, suffix, pack):
    labels = write(gzip.compress(idx(LABELS)), "t-labels-idx1-ubyte.gz")
    source = open_source(write(pack(idx(IMAGES)), "t-images-idx3-ubyte" + suffix))
    assert len(list(source.blocks())) == 8
    np.testing.assert_array_equal(source.read_all().rows, IMAGES.reshape(200, 20), strict=True)
    assert np.asarray(source.read_all().labels).tolist() == LABELS.tolist()
    assert (source.schema.shape, source.paths[-1], source.seekable) == ((4, 5), labels, not suffix)


def test_labels_must_be_there_and_match(write):
    images = write(idx(IMAGES), "pictures")
    with pytest.raises(InputError, match="`labels`"):
        open_source(images)
    with pytest.raises(InputError, match=r"holds 200 images, but .*few holds 7 labels"):
        open_source(images, ReadOptions(labels=write(idx(LABELS[:7]), "few")))
    with pytest.raises(InputError, match="not labels"):
        open_source(images, ReadOptions(labels=images))
    assert len(open_source(images, labelled=False).read_all()) == 200


def test_fashion_mnist(fashion_folder):
    block = open_source(fashion_folder / "t10k-images-idx3-ubyte.gz").read_all()
    assert (block.rows.shape, block.rows.dtype) == ((10_000, 784), np.uint8)
    assert block.labels.counts() == dict.fromkeys(range(10), 1000)
