"""Against a real MinIO, which checks signatures, over HTTP and TLS."""

import errno
import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import MIB, check_files, errno_of, files_below, make_files, notices

FILES = (
    make_files(2200, 300)
    | {key: key.encode() for key in ["a b+c%20&=?#~*'(é).txt", "a-b/猫", "a/b", "a0"]}
    | {"empty": b"", "big": random.Random(0).randbytes(20 * MIB)}
)


@pytest.fixture(scope="session")
def bucket(minio):
    minio.s3.create_bucket(Bucket="data")
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda key: minio.s3.put_object(Bucket="data", Key=f"my set/{key}", Body=FILES[key]), FILES
            )
        )
    return "s3://data/my set"


@pytest.fixture
def client(feedfs, minio):
    """feedfs, pointed at MinIO with no credentials. It is never told the region, and has to find it."""
    feedfs.env |= {"AWS_ENDPOINT_URL": minio.url, "AWS_CA_BUNDLE": str(minio.certificate)}
    return feedfs


def keys_of(minio):
    return {"AWS_ACCESS_KEY_ID": minio.access_key, "AWS_SECRET_ACCESS_KEY": minio.secret_key}


def test_a_signed_mount_lists_in_parallel_and_reads_everything(client, minio, bucket):
    point = client.new_point()
    assert notices(client.run("mount", bucket, point, env=keys_of(minio))) == []
    assert files_below(point) == sorted(FILES)
    check_files(point, FILES)


def test_a_profile_with_temporary_keys_which_are_stored_nowhere(client, minio, bucket):
    role = minio.client("sts").assume_role(RoleArn="arn:minio:iam:::role/any", RoleSessionName="test")[
        "Credentials"
    ]
    (client.home / ".aws").mkdir()
    (client.home / ".aws/credentials").write_text(
        f"[lab]\naws_access_key_id = {role['AccessKeyId']}\n"
        f"aws_secret_access_key = {role['SecretAccessKey']}\n"
        f"aws_session_token = {role['SessionToken']}\n"
    )
    (client.home / ".aws/config").write_text(f"[profile lab]\nendpoint_url = {minio.url}\n")
    del client.env["AWS_ENDPOINT_URL"]
    point = client.mount("--profile", "lab", source=bucket)
    check_files(point, FILES, ["a/b", "big"])

    status = client.status(point)
    public = [Path("/proc/self/mountinfo"), Path(f"/proc/{status['pid']}/cmdline")]
    everything = json.dumps(status).encode() + b"".join(path.read_bytes() for path in public)
    client.unmount(point)
    everything += b"".join(path.read_bytes() for path in client.cache.rglob("*") if path.is_file())
    assert role["SecretAccessKey"].encode() not in everything
    assert role["SessionToken"].encode() not in everything


def test_wrong_keys_and_buckets(client, minio, bucket):
    keys = keys_of(minio)
    wrong_secret = client.fail("ls", bucket, env=keys | {"AWS_SECRET_ACCESS_KEY": "hunter2"})
    assert "the secret key in the environment" in wrong_secret
    assert "hunter2" not in wrong_secret
    assert "does not know the access key" in client.fail(
        "ls", bucket, env=keys | {"AWS_ACCESS_KEY_ID": "nobody"}
    )
    assert "no bucket 'typo'" in client.fail("ls", "s3://typo", env=keys)
    assert "anonymous" in client.fail("ls", bucket)


def test_a_certificate_is_checked(client, minio, bucket):
    if minio.url.startswith("https"):
        assert "--ca-bundle" in client.fail("ls", bucket, env=keys_of(minio) | {"AWS_CA_BUNDLE": ""})
    # The wrong scheme is a mistake of the same kind.
    other = (
        minio.url.replace("https", "http")
        if minio.url.startswith("https")
        else minio.url.replace("http", "https")
    )
    assert "--endpoint-url" in client.fail("ls", bucket, "--endpoint-url", other, env={"AWS_CA_BUNDLE": ""})


def test_a_public_bucket_and_an_overwrite(client, minio):
    minio.s3.create_bucket(Bucket="public")
    statement = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": ["s3:GetObject", "s3:ListBucket"],
        "Resource": ["arn:aws:s3:::public", "arn:aws:s3:::public/*"],
    }
    minio.s3.put_bucket_policy(
        Bucket="public", Policy=json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    )
    for key in ("kept", "changed"):
        minio.s3.put_object(Bucket="public", Key=key, Body=b"old")
    wrong_keys = {"AWS_ACCESS_KEY_ID": "nobody", "AWS_SECRET_ACCESS_KEY": "nothing"}
    point = client.mount("--no-sign-request", source="s3://public", env=wrong_keys)
    minio.s3.put_object(Bucket="public", Key="changed", Body=b"new")
    assert (point / "kept").read_bytes() == b"old"
    assert errno_of((point / "changed").read_bytes) == errno.ESTALE
