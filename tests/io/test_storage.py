import errno
import json
import os

import pytest
from botocore.response import StreamingBody
from botocore.stub import Stubber
from urllib3.exceptions import SSLError

from raybody.errors import ArchivedError, StorageError
from raybody.io.storage import open_folder, open_new_folder, open_source, s3_client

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
    assert folder.exists("_a.jpg") and not any(map(folder.exists, ("_a", "deep", "")))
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


def test_an_unreadable_folder_does_not_look_empty(tmp_path, monkeypatch):
    (folder := open_folder(tmp_path / "closed")).write("a", b"")
    stat = os.stat

    def denied(path, **options):  # permissions would not stop root
        if "closed" in str(path):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return stat(path, **options)

    monkeypatch.setattr(os, "stat", denied)
    for look in (
        folder.is_empty,
        folder.names,
        lambda: folder.exists("a"),
        lambda: open_source(folder.path),
    ):
        with pytest.raises(StorageError, match=r"closed.*Permission denied"):
            look()


def test_litter_leaves_a_folder_new(tmp_path):
    for name in (".DS_Store", "Thumbs.db", "deep/_0a1b.partial"):
        open_folder(tmp_path).write(name, b"x")
    assert open_new_folder(tmp_path).is_empty()


def test_s3_is_asked_for_one_key_and_an_archived_object_is_named(s3_server):
    folder = open_folder("s3://photos/2019")
    with Stubber(s3_client()) as s3:
        s3.add_response("head_object", {}, {"Bucket": "photos", "Key": "2019/a.jpg"})
        s3.add_client_error("get_object", "InvalidObjectState", http_status_code=403)
        assert folder.exists("a.jpg")
        with pytest.raises(ArchivedError, match=r"a\.jpg is archived.*Restore it"):
            folder.read("a.jpg")


@pytest.mark.parametrize(
    "settings",
    [
        {"AWS_ACCESS_KEY_ID": "", "AWS_SHARED_CREDENTIALS_FILE": os.devnull},
        {"AWS_ACCESS_KEY_ID": "for-another-store", "AWS_NO_SIGN_REQUEST": "true"},
    ],
)
def test_a_public_bucket_needs_no_credentials(bucket, monkeypatch, request, settings):
    (folder := open_folder(bucket)).write("a.jpg", b"photo")
    arn = f"arn:aws:s3:::{folder.bucket}"
    public = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": ["s3:GetObject", "s3:ListBucket"],
        "Resource": [arn, f"{arn}/*"],
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [public]})
    s3_client().put_bucket_policy(Bucket=folder.bucket, Policy=policy)
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    s3_client.cache_clear()
    request.addfinalizer(s3_client.cache_clear)
    assert open_source(bucket).read("a.jpg") == b"photo"
    with pytest.raises(StorageError, match="The request had no credentials"):
        open_source("s3://not-public")
