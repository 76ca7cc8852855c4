import pytest
from botocore.response import StreamingBody
from urllib3.exceptions import SSLError

from raybody.errors import StorageError
from raybody.io.storage import open_folder, open_new_folder, open_source

NAMES = ["_a.jpg", ".hidden/b #1%20+?.jpg", "deep/er/写真.png"]


@pytest.fixture(params=["local", "s3"])
def location(request, tmp_path):
    return (
        f"{tmp_path}/new"
        if request.param == "local"
        else f"{request.getfixturevalue('bucket')}/new"
    )


def test_files_round_trip(location):
    folder = open_new_folder(location)
    open_folder(location + "er").write("beside.jpg", b"not ours")
    for name in NAMES:
        folder.write(name, name.encode())
    assert sorted(file.name for file in folder.files()) == sorted(NAMES)
    assert [folder.read(name).decode() for name in NAMES] == NAMES
    assert (folder / "deep").read("er/写真.png", at_most=4) == b"deep"
    assert folder.exists("_a.jpg") and not folder.exists("_a")
    folder.delete("_a.jpg")
    with pytest.raises(StorageError, match=r"Cannot read .*_a\.jpg"):
        folder.read("_a.jpg")
    with pytest.raises(StorageError, match="already holds files"):
        open_new_folder(location)


def test_a_missing_source_is_named(location):
    with pytest.raises(StorageError, match=r"does not exist|no files in"):
        open_source(location)


def test_a_missing_bucket_is_named(s3_server):
    with pytest.raises(StorageError, match=r"s3://no-such-bucket/.*NoSuchBucket"):
        open_source("s3://no-such-bucket")


def test_links_are_followed_but_not_in_circles(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/x.jpg").touch()
    (tmp_path / "a/up").symlink_to(tmp_path)
    (tmp_path / "b").symlink_to(tmp_path / "a")
    assert sorted(file.name for file in open_folder(tmp_path).files()) == ["a/x.jpg", "b/x.jpg"]


def test_a_tls_fault_in_a_body_is_retried_and_then_explained(bucket, monkeypatch):
    (folder := open_folder(bucket)).write("a", b"photo")
    read, faults = StreamingBody.read, [SSLError("bad record mac")] * 5

    def faulty(body):
        if faults:
            raise faults.pop()
        return read(body)

    monkeypatch.setattr(StreamingBody, "read", faulty)
    with pytest.raises(StorageError, match="bad record mac"):
        folder.read("a")
    assert folder.read("a") == b"photo"


@pytest.mark.parametrize("typed", ["s3:/labels", "gs://labels", "git+ssh://host/a", " s3://labels"])
def test_a_mistyped_or_foreign_url_is_no_local_folder(typed):
    with pytest.raises(StorageError, match="Cannot open"):
        open_folder(typed)
