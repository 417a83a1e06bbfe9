"""What a blob store promises, as a folder and on S3."""

import hashlib
import random

import pytest

from hermarium.errors import BadRequest, NotFound
from hermarium.vault import Vault
from tests.support import servers


@pytest.fixture(params=["folder", "s3"])
def blobs(request, hermarium):
    if request.param == "s3":
        hermarium.configure(vault=servers.new_bucket(request.getfixturevalue("s3")))
    with Vault(hermarium.folder) as vault:
        yield vault.blobs


@pytest.mark.parametrize("size", [0, 10, 12_000_000])
def test_bytes_come_back_whole_and_by_range(blobs, size):
    data = random.Random(size).randbytes(size)
    for _ in range(2):
        assert (blob := blobs.put([data[:5], data[5:]])) == (hashlib.sha256(data).hexdigest(), size)
    assert blobs.size(blob.sha256) == size
    for start, end in [(0, None), (3, 7), (8, size + 99)]:
        assert b"".join(blobs.read(blob.sha256, start, end)) == data[start:end]


def test_a_deleted_blob_is_gone_and_deleting_it_again_is_harmless(blobs):
    sha256 = blobs.put([b"bytes"]).sha256
    blobs.delete(sha256)
    blobs.delete(sha256)
    with pytest.raises(NotFound):
        blobs.read(sha256)


def test_wrong_bytes_and_wrong_names_are_refused_and_leave_nothing(blobs):
    with pytest.raises(BadRequest):
        blobs.put([b"other bytes"], expected=(claimed := hashlib.sha256(b"bytes").hexdigest()))
    with pytest.raises(BadRequest):
        blobs.size("../token")
    assert blobs.size(claimed) is None
    assert not list(blobs.drafts.iterdir())
