"""The wheel and the tarball, on machines that have next to nothing, for a user who is not root.

FEEDFS_TEST_RELEASE=1 adds what takes too long for CI: more releases of Debian, and a build from a git URL.
"""

import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import tarfile
import zipfile

import pytest
from harness import make_pem
from helpers import BUILD, ROOT, SMALL_CACHE, unavailable
from main_job import TRAIN, expect_trained
from pictures import picture
from root_filesystem import USER, RootFilesystem, debian_with_torch
from tools import USERS_ENVIRONMENT, install_from_conda_forge, source_files

IS_THOROUGH = bool(USERS_ENVIRONMENT.get("FEEDFS_TEST_RELEASE"))
DEBIANS_BUNDLE = "etc/ssl/certs/ca-certificates.crt"
ROWS = ROOT / "tests/fixtures/rows-plain.parquet"


@pytest.fixture
def wheel(dist):
    if not (wheels := list(dist.glob("*manylinux_2_28*.whl"))):
        unavailable("a portable build needs micromamba on PATH")
    return wheels[0]


@pytest.fixture
def certificate(s3, tmp_path):
    """The store now speaks HTTPS, with this."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(make_pem(tmp_path))
    s3.socket = context.wrap_socket(s3.socket, server_side=True, do_handshake_on_connect=False)
    s3.url = f"https://{s3.host}"
    return (tmp_path / "certificate").read_bytes()


def expect_main_job(system, s3, files, certificate):
    system.put(DEBIANS_BUNDLE, certificate)
    system.put("train.py", TRAIN.encode())
    system.env = {name: value for name, value in system.env.items() if "CERT" not in name}
    system.env |= {"AWS_ENDPOINT_URL": s3.url, "PATH": "/home/env/bin:/usr/bin:/bin"}
    job = ["python", "/train.py", "/home/data"]
    report = json.loads(system.run("feedfs", "run", "s3://data", "/home/data", *SMALL_CACHE, "--", *job))
    expect_trained(report, json.loads(report["status"]), files)
    assert len(s3.gets()) == len(files)


@pytest.mark.alone
@pytest.mark.parametrize("release", ["trixie", *(["bookworm", "bullseye"] if IS_THOROUGH else [])])
def test_the_main_job_with_only_python_and_torch(wheel, s3, files, certificate, tmp_path, release):
    system = RootFilesystem(debian_with_torch(release), tmp_path)
    assert not list(system.base.glob("usr/bin/fusermount*"))
    system.put(wheel.name, wheel.read_bytes())
    system.run("python3", "-m", "venv", "--system-site-packages", "env")
    before = set((system.files / "home/env").rglob("*"))
    system.run("env/bin/pip", "install", "--no-index", f"/{wheel.name}")
    expect_main_job(system, s3, files, certificate)
    if release != "bullseye":  # Its torch is too old for this.
        for i in range(4):
            system.put(f"pictures/{i % 2}/{i}.png", picture(i))
        assert "epoch 1" in system.run("feedfs", "train", "/pictures", "--model=cnn", "--image-size=8")
    system.run("pip", "uninstall", "--yes", "feedfs")
    assert [
        path for path in set((system.files / "home/env").rglob("*feedfs*")) - before if path.is_file()
    ] == []


if IS_THOROUGH:

    @pytest.mark.alone
    @pytest.mark.timeout(1200)
    def test_the_main_job_from_a_git_url(s3, files, certificate, tmp_path):
        system = RootFilesystem(debian_with_torch("trixie"), tmp_path)
        system.use_installers()
        system.put("home/bin/micromamba", open(shutil.which("micromamba"), "rb").read())  # noqa: SIM115
        subprocess.run(["git", "clone", "-q", "--bare", ROOT, system.files / "home/feedfs.git"], check=True)
        subprocess.run(["chown", "-R", f"{USER}:{USER}", system.files / "home"], check=True)
        system.run("chmod", "+x", "bin/micromamba")
        system.run(
            "bin/micromamba",
            "create",
            "-qy",
            "-p",
            "/home/git",
            "--override-channels",
            "-c",
            "conda-forge",
            "git",
        )
        system.run("python3", "-m", "venv", "--system-site-packages", "env")
        system.env["PATH"] += ":/home/bin:/home/git/bin"
        system.run("env/bin/pip", "install", "git+file:///home/feedfs.git", timeout=1000)
        shutil.rmtree(system.files / "home/.local", ignore_errors=True)
        expect_main_job(system, s3, files, certificate)


@pytest.fixture
def glibc_alone(wheel, dist, s3, certificate, tmp_path):
    """It has the tarball and the libraries of glibc 2.28, and nothing else: not even a shell."""
    base = tmp_path / "base"
    with tarfile.open(*dist.glob("*.tar.gz")) as tarball:
        tarball.extractall(base)
    next(base.iterdir()).rename(base / "feedfs")
    (base / "lib64").mkdir()
    for library in BUILD.glob("portable/env/*/sysroot/lib64/*.so.[0-9]"):
        if re.match(r"ld-|lib(c|dl|m|pthread|resolv|rt)\.", library.name):
            shutil.copy(library, base / "lib64")
    assert b"release version 2.28" in (base / "lib64/libc.so.6").read_bytes()
    system = RootFilesystem(base, tmp_path)
    system.env |= {"AWS_ENDPOINT_URL": s3.url, "PATH": "/feedfs/bin"}
    return system


def test_the_tarball_needs_only_glibc(glibc_alone, s3, certificate):
    s3.put({"é.png": picture(1), "b.png": picture(2), "rows.parquet": ROWS.read_bytes()})
    glibc_alone.put("labels.csv", "file,label\né.png,café\n".encode("cp850"))
    glibc_alone.put(DEBIANS_BUNDLE, certificate)
    labels = ["--labels", "/labels.csv", "--encoding", "cp850", "--where", "label = 'café'"]
    run = ["feedfs", "run", "s3://data", "data"]
    assert glibc_alone.run(*run, *labels, "--", "feedfs", "ls", "data") == "é.png\n"
    assert len(glibc_alone.run(*run, "--", "feedfs", "ls", "data/rows.parquet", "--rows").split()) == 4


def test_the_bundled_libfuse_answers_the_kernels_newer_requests(wheel, feedfs, s3):
    s3.put({"a/file": b"bytes"})
    feedfs.program = BUILD / "portable/tree/bin/feedfs"
    point = feedfs.mount()
    script = 'stat --format "%s %W" "$1/a/file"; sync --file-system "$1"; cp "$1/a/file" "$2"; cat "$2"'
    assert feedfs.shell(script, point, feedfs.home / "copy").stdout == "5 0\nbytes"


def test_each_distributions_certificates_are_found(glibc_alone, s3, certificate):
    s3.put({"file": b"1"})
    listing = ["feedfs", "ls", "s3://data", "--max-age", "0"]
    assert "self-signed certificate" in glibc_alone.run(*listing, ok=False)
    # Each comes before those above it.
    places = ["feedfs/libexec/feedfs/cacert.pem", "etc/ssl/cert.pem", "etc/ssl/ca-bundle.pem"]
    places += [
        "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "etc/pki/tls/certs/ca-bundle.crt",
        DEBIANS_BUNDLE,
    ]
    for place in places:
        glibc_alone.put(place, certificate)
        assert glibc_alone.run(*listing) == "file\n"
        glibc_alone.put(place, b"")


def test_the_wheel_is_small_has_its_licences_and_names_no_place_of_its_build(wheel, dist):
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=dist, check=True)
    assert wheel.stat().st_size < 30_000_000
    with zipfile.ZipFile(wheel) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert [name for name, data in members.items() if bytes(BUILD / "portable/env") in data] == []
    index = next(data for name, data in members.items() if name.endswith("licenses/README")).decode()
    packages = dict(re.findall(r"^(\S+) \S+ \S+: (.*)$", index, re.MULTILINE))
    assert {"openssl", "libfuse3", "libcurl", "cli11"} <= packages.keys()
    assert not {"icu", "lzo"} & packages.keys()
    for package in packages.keys() - {"libsqlite"}:
        assert any(f"/licenses/{package}/" in name and not name.endswith(".yaml") for name in members), (
            package
        )


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_the_extras_and_what_is_said_without_them(wheel, feedfs, s3, tmp_path, version):
    python = install_from_conda_forge(f"python-{version}", f"python={version}") / "python"
    programs = tmp_path / "an env/bin"
    subprocess.run([python, "-m", "venv", programs.parent], check=True)
    install = [programs / "python", "-m", "pip", "install", "-q", "--no-compile"]
    subprocess.run([*install, wheel], check=True, env=USERS_ENVIRONMENT)
    s3.put({"rows.parquet": ROWS.read_bytes()})
    expected = feedfs.ls("s3://data", "--rows", "--json", "--cache-dir", tmp_path / "cache")
    feedfs.program = programs / "feedfs"
    # As a GPU image has it, with other builds of the same libraries.
    for name in ("libcurl.so.4", "libfuse3.so.4", "libnghttp2.so.14"):
        (tmp_path / name).write_bytes(b"another build")
    feedfs.env["LD_LIBRARY_PATH"] = str(tmp_path)
    for flags in ([], ["--skip-damaged"]):
        assert "extra [parquet]" in feedfs.fail("ls", "s3://data", "--rows", *flags)
    assert "extra [torch]" in feedfs.fail("embed", "s3://data", "--model", ROWS, "-o", tmp_path / "out.npy")

    subprocess.run([*install, f"{wheel}[parquet]"], check=True, env=USERS_ENVIRONMENT)
    assert feedfs.ls("s3://data", "--rows", "--json") == expected
    script = (
        "import feedfs\nwith feedfs.mount('s3://data', rows=True) as path: print(len([*path.glob('*.*')]))"
    )
    assert feedfs.execute([programs / "python", "-c", script]).stdout == "4\n"
    started = feedfs.execute([programs / "python", "-c", "import sys; print(*sys.modules)"]).stdout
    assert "_feedfs_startup" in started.split()


def test_a_program_that_an_upgrade_has_moved_aside_is_not_run_again(wheel, feedfs, s3):
    """As pip does it. Someone else then makes pip's folder again, with libraries of their own."""
    s3.put({"file": b"bytes"})
    feedfs.program = shutil.copytree(BUILD / "portable/tree", feedfs.home / "tree") / "bin/feedfs"
    point = feedfs.mount()
    (aside := feedfs.home / "tmp/pip-uninstall").mkdir(parents=True)
    shutil.copy(feedfs.program.rename(aside / "feedfs"), feedfs.program)
    shutil.copytree(feedfs.home / "tree/libexec", feedfs.home / "tmp/libexec")
    (aside / "feedfs").unlink()
    feedfs.run("refresh", point)
    with open(f"/proc/{feedfs.kill(point)['pid']}/maps") as maps:
        assert str(aside.parent) not in maps.read()
    assert (point / "file").read_bytes() == b"bytes"


def test_pip_says_what_is_missing(tmp_path):
    for file in source_files():
        (tmp_path / "clone" / file.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, tmp_path / "clone" / file.relative_to(ROOT))
    (tmp_path / "bin").mkdir()
    env = {
        name: value for name, value in USERS_ENVIRONMENT.items() if not name.endswith(("_EXE", "BUILD_DIR"))
    }

    def attempt(*programs, **settings):
        for program in programs:
            os.symlink(shutil.which(program), tmp_path / "bin" / program)
        command = [sys.executable, "-m", "pip", "wheel", "./clone"]
        result = subprocess.run(
            command,
            cwd=tmp_path,
            env=env | {"PATH": str(tmp_path / "bin")} | settings,
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert result.returncode != 0 and "conda" in result.stderr
        return " ".join(result.stderr.split())

    assert "no space in FEEDFS_BUILD_DIR" in attempt(MAMBA_EXE="/bin/false", FEEDFS_BUILD_DIR="a b")
    assert "without: c++, ninja, patchelf, pkg-config." in attempt("cmake")
    # As on Ubuntu 22.04.
    (tmp_path / "fuse3.pc").write_text("Name: fuse3\nDescription: old\nVersion: 3.10.5\n")
    (tmp_path / "libcurl.pc").write_text("Name: libcurl\nDescription: old\nVersion: 7.81.0\n")
    tools = ["c++", "ninja", "patchelf", "pkg-config", "as", "ld", "uname"]
    assert "without: libcurl>=7.85, fuse3>=3.12." in attempt(*tools, PKG_CONFIG_PATH=str(tmp_path))
