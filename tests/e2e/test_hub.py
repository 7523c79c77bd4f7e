"""Hugging Face repositories, on a mock that the official client vouches for."""

import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from fake_hub import FakeHub
from helpers import MIB, check_files, contents, eventually, make_files
from tools import python_with_current_torch, vendors_client
from web import Reply

SOURCE = "hf://datasets/lab/pets"
FILES = {"README.md": b"pets", "data/a b.bin": random.Random(0).randbytes(20 * MIB), "data/c": b"c" * 20_000}

OFFICIAL_CLIENT = """
import sys
from huggingface_hub import HfApi, errors, hf_hub_download, snapshot_download
folder, commit = sys.argv[1:]
where = {"repo_id": "lab/pets", "repo_type": "dataset"}
assert HfApi().repo_info(**where, revision="refs/pr/1").sha == commit
print(*sorted(HfApi().list_repo_files(**where, revision="refs/pr/1")), sep="\\n")
snapshot_download(**where, local_dir=folder, token="t")
for refusal, name, options in [
    (errors.GatedRepoError, "README.md", {}),
    (errors.EntryNotFoundError, "none", {"token": "t"}),
    (errors.RevisionNotFoundError, "README.md", {"revision": "none"}),
]:
    try:
        hf_hub_download(**where, filename=name, **options)
        sys.exit(f"no {refusal}")
    except refusal:
        pass
"""


@pytest.fixture
def client(feedfs, hub):
    feedfs.env["HF_ENDPOINT"] = hub.url
    hub.commit(FILES)
    return feedfs


def test_the_official_client_reads_the_same_from_the_mock(client, hub, tmp_path):
    hub.token = "t"
    commit = hub.commit(make_files(1100, 1), "refs/pr/1")
    command = [python_with_current_torch(), "-c", OFFICIAL_CLIENT, tmp_path, commit]
    result = subprocess.run(
        command,
        env=client.env | {"HF_HUB_DISABLE_TELEMETRY": "1"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0, result.stderr
    assert {name: (tmp_path / name).read_bytes() for name in FILES} == FILES
    assert (
        result.stdout.splitlines()
        == client.ls(f"{SOURCE}@refs/pr/1", env={"HF_TOKEN": "t"})
        == sorted(make_files(1100, 1))
    )


def test_a_file_is_resolved_once_and_again_when_its_url_expires(client, hub):
    point = client.mount(source=SOURCE)
    assert contents(point) == FILES
    assert len(hub.resolves()) == len(FILES) < len(hub.cdn.requests)

    point = client.mount("--cache-size", "0", source=SOURCE)
    with open(point / "data/a b.bin", "rb", buffering=0) as file:
        for offset in (5 * MIB, 19 * MIB):
            hub.signature += 1
            file.seek(offset)
            assert file.read(10) == FILES["data/a b.bin"][offset : offset + 10]


def test_a_gated_repository_and_a_token_that_stays_at_the_hub(client, hub):
    hub.token = "hf_hunter2"
    assert "accept its terms" in client.fail("ls", SOURCE)
    assert "check the token in HF_TOKEN" in client.fail("ls", SOURCE, env={"HF_TOKEN": "wrong"})
    (client.home / ".cache/huggingface").mkdir(parents=True)
    (client.home / ".cache/huggingface/token").write_text("\ufeffhf_hunter2\r\n")
    assert contents(client.mount(source=SOURCE)) == FILES
    assert hub.cdn.requests and "hunter2" not in repr(hub.cdn.requests)


def test_an_imported_view_cannot_send_the_token_elsewhere(client, hub):
    client.create("pets", SOURCE)
    client.run("view", "export", "pets", client.home / "export")
    client.run("view", "import", client.home / "export", "foreign")
    env = {"HF_TOKEN": "hunter2", "HF_ENDPOINT": "http://127.0.0.1:1"}
    assert contents(client.mount("--cache-size", "0", source="view://foreign", env=env)) == FILES
    assert "hunter2" not in repr(hub.server.requests)
    assert contents(client.mount("--cache-size", "0", source="view://pets", env=env)) == FILES
    assert "hunter2" in repr(hub.server.requests)


def test_the_rate_limit_pauses_the_whole_mount(client, hub):
    files = make_files(40, 10)
    hub.commit(files)
    point = client.mount("--host-connections", "1", source=f"{SOURCE}/train")
    reopens, refused = [], []

    def limited(request):
        if not reopens and len(hub.resolves()) == 10:
            reopens.append(time.monotonic() + 1)
        if not reopens or time.monotonic() > reopens[0]:
            return hub.answer(request)
        refused.append(request)
        return Reply(429, headers={"RateLimit": '"resolvers";r=0;t=1'})

    hub.server.answer = limited
    client.run("warm", point)
    assert contents(point) == {name.removeprefix("train/"): data for name, data in files.items()}
    assert len(refused) == 1


def test_a_new_commit_keeps_what_is_cached_of_unchanged_files(client, hub):
    first = hub.branches["main"]
    point = client.mount(source=SOURCE)
    client.run("warm", point)
    client.unmount(point)
    hub.commit({"README.md": b"more pets"})
    hub.server.requests.clear()
    assert contents(client.mount(source=SOURCE)) == FILES | {"README.md": b"more pets"}
    assert len(hub.resolves()) == 1
    assert contents(client.mount(source=f"{SOURCE}@{first}")) == FILES


def test_a_model_a_pasted_page_and_mistakes(client):
    assert "no such branch" in client.fail("ls", f"{SOURCE}@typo")
    assert "hf://datasets/" in client.fail("ls", "hf://lab/pets")
    assert client.ls("https://huggingface.co/datasets/lab/pets/blob/main/data/a%20b.bin") == ["a b.bin"]
    with closing(FakeHub("lab/net")) as models:
        models.commit(FILES)
        assert contents(client.mount("--endpoint-url", models.url, source="hf://lab/net")) == FILES


def test_the_token_does_not_go_to_an_endpoint_that_was_meant_for_s3(client, s3):
    s3.put({"a": b"a"})
    client.create("mixed", "s3://data", SOURCE)
    client.create("bucket", "s3://data")
    for sources in (["view://mixed"], ["view://bucket", SOURCE], [client.mount(), SOURCE]):
        point = client.new_point()
        client.run(
            "mount",
            *sources,
            point,
            "--endpoint-url",
            s3.url,
            "--cache-size",
            "0",
            env={"HF_TOKEN": "hunter2"},
        )
        assert contents(point) == FILES | {"a": b"a"}
    assert "hunter2" not in repr(s3.requests)


def test_a_saved_token_stays_at_home_if_the_user_says_so(client, hub):
    client.ls(SOURCE, env={"HF_TOKEN": "hunter2", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"})
    assert hub.server.requests and "hunter2" not in repr(hub.server.requests)


def save_token(client, token):
    folder = client.home / ".cache/huggingface"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "token").write_text(token)
    return folder


def test_a_job_waits_for_a_new_login(client, hub):
    hub.token = "a"
    save_token(client, "a")
    point = client.mount(source=SOURCE)
    hub.token = "b"
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(check_files, point, FILES)
        eventually(lambda: reading.done() or client.status(point)["downloads"]["retries"] > 6)
        save_token(client, "b")
        reading.result()


def test_a_token_that_has_expired_is_renewed_by_the_hubs_own_tool(client, hub):
    hub.token = "new"
    (save_token(client, "old") / "stored_tokens").write_text("[oauth-a]\nhf_token = old\nrefresh_token = r\n")
    client.add_tool("hf", 'test "$*" = "auth token" && echo new > "$HF_TOKEN_PATH"')
    assert contents(client.mount(source=SOURCE)) == FILES


def test_a_stale_token_does_not_keep_a_public_repository_shut(client, hub, tmp_path):
    stale = Reply(401, headers={"X-Error-Message": "Invalid credentials"})
    hub.server.answer = lambda request: stale if "authorization" in request.headers else hub.answer(request)
    save_token(client, "stale")
    assert "Invalid credentials" in client.run("ls", SOURCE).stderr
    assert contents(client.mount(source=SOURCE)) == FILES
    assert contents(client.mount(source=f"{hub.url}/datasets/lab/pets/resolve/main/README.md")) == {
        "README.md": b"pets"
    }
    assert "Invalid credentials" in client.fail("ls", "hf://datasets/lab/private")


def test_a_stray_429_does_not_wait_for_the_quota(client, hub):
    point = client.mount("--retry-for", "1m", source=SOURCE)
    stray = [Reply(429, headers={"RateLimit": '"resolvers";r=2900;t=280', "Retry-After": "1"})]
    hub.server.answer = lambda request: stray.pop() if stray else hub.answer(request)
    assert contents(point) == FILES


def test_the_hubs_urls_in_a_list_get_the_token_and_are_resolved_once(client, hub, tmp_path):
    hub.token = "hunter2"
    (tmp_path / "urls").write_text(f"{hub.url}/datasets/lab/pets/resolve/main/data/a%20b.bin\n")
    assert "HF_TOKEN" in client.fail("ls", f"@{tmp_path}/urls")
    point = client.mount("--cache-size", "0", source=f"@{tmp_path}/urls", env={"HF_TOKEN": "hunter2"})
    hub.server.requests.clear()
    with open(point / "a b.bin", "rb", buffering=0) as file:
        for offset in (19, 12, 5):
            hub.signature += offset == 5
            file.seek(offset * MIB)
            assert file.read(10) == FILES["data/a b.bin"][offset * MIB :][:10]
    assert len(hub.resolves()) == 2
    assert "hunter2" not in repr(hub.cdn.requests)


OFFICIAL_BUCKET_CLIENT = """
from huggingface_hub import HfApi
files = {file.path: file.xet_hash for file in HfApi().list_bucket_tree("lab/pets", "data/", recursive=True)}
assert HfApi().get_bucket_file_metadata("lab/pets", "data/c").xet_file_data.file_hash == files["data/c"]
print(*sorted(files), sep="\\n")
"""


def test_the_official_client_sees_the_same_in_the_mock_of_a_bucket(feedfs, hub_bucket):
    hub_bucket.token = "t"
    hub_bucket.commit(FILES | {"data-old/d": b"d"} | make_files(1100, 1, "data"))
    feedfs.env |= {"HF_ENDPOINT": hub_bucket.url, "HF_TOKEN": "t"}
    ours = feedfs.ls("https://huggingface.co/buckets/lab/pets/tree/data")
    assert vendors_client(feedfs, OFFICIAL_BUCKET_CLIENT).splitlines() == [f"data/{path}" for path in ours]
    assert len(ours) == 1102
    assert "no revisions" in feedfs.fail("ls", "hf://buckets/lab/pets@main")
