"""The life of a view: made, mounted, stacked, refreshed, carried to a colleague and removed."""

import errno
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from fake_s3 import FakeS3
from helpers import check_files, contents, errno_of, files_below, is_mounted, make_files

FIXTURES = Path(__file__).parents[1] / "fixtures"
PETS = {"cat/1.jpg": b"c1", "cat/2.jpg": b"c2", "dog/3.jpg": b"d3", "dog/4.png": b"d4"}
TABLE = "file,age\n1.jpg,2\n2.jpg,11\n3.jpg,9\n"
DOGS = ["--where", "label = 'dog'"]


def only(files, prefix):
    return {path: data for path, data in files.items() if path.startswith(prefix)}


def test_views_come_and_go_under_a_running_mount(feedfs, s3):
    s3.put({f"pets/{path}": data for path, data in PETS.items()} | {"petshop/x": b""})
    point = feedfs.mount(source="s3://data/pets")
    views = point / ".views"
    assert (os.listdir(views), (views / "v").exists()) == ([], False)

    feedfs.create("v", "s3://data/pets", *DOGS)
    feedfs.create("part", "s3://data/pets/cat")
    feedfs.create("wider", "s3://data", "--where", "dir LIKE 'pets/%'")
    feedfs.create("other", "s3://data/petshop")
    assert (os.listdir(point), os.listdir(views)) == (["cat", "dog"], ["part", "v"])
    assert contents(views / "v") == only(PETS, "dog")
    assert (views / "part/2.jpg").read_bytes() == b"c2"
    assert errno_of((views / "other").stat) == errno.ENOENT
    assert errno_of((views / "new").mkdir) == errno.EROFS
    paths = [point, point / "dog", point / "dog/3.jpg", views, *views.rglob("*")]
    assert len({path.stat().st_ino for path in paths}) == len(paths)

    feedfs.create("v", "s3://data/pets", "--where", "label = 'cat'", "--force")
    assert contents(views / "v") == only(PETS, "cat")
    with open(views / "v/cat/1.jpg", "rb") as still_open:
        feedfs.run("view", "rm", "v")
        assert (os.listdir(views), (views / "v").exists()) == (["part"], False)
        assert still_open.read() == b"c1"


def test_a_real_views_folder_is_not_hidden(feedfs, s3):
    files = s3.put({".views/x": b"1"})
    feedfs.create("v", "s3://data")
    assert contents(feedfs.mount()) == files


@pytest.mark.parametrize("way", ["own mount", ".views"])
def test_a_tenth_downloads_a_tenth_which_then_serves_all(feedfs, s3, way):
    files = s3.put(make_files(2000, 1000))
    feedfs.create("tenth", "s3://data/train", "--sample", "10%", "--layout", "{label}/x{name}")
    mount = feedfs.mount(source="view://tenth" if way == "own mount" else "s3://data")
    view = mount if way == "own mount" else mount / ".views/tenth"
    tenth = {path: files["train/" + path.replace("x", "")] for path in files_below(view)}
    assert [len(os.listdir(folder)) for folder in view.iterdir()] == [20] * 10
    check_files(view, tenth, sorted(tenth, key=lambda path: path[::-1])[:100])
    fills = feedfs.wait_for_fills(mount)
    assert {fill["state"] for fill in fills} == {"done"}
    assert view.joinpath(os.path.relpath(mount / fills[0]["path"], view)).is_dir()
    feedfs.run("warm", view)
    assert len(s3.gets()) == 200
    feedfs.unmount(mount)
    check_files(feedfs.mount(), files)
    assert len(s3.gets()) == 2000


def test_a_view_is_frozen_until_refreshed_and_mounts_keep_theirs(feedfs, s3):
    s3.put(PETS | {"cat/5.jpg": b"c5"})
    table = feedfs.home / "ages.csv"
    table.write_text(TABLE + "5.jpg,1\n")
    feedfs.create("v", "s3://data", "--labels", table, "--where", "age < 10")
    before = ["cat/1.jpg", "cat/5.jpg", "dog/3.jpg"]
    s3.put({"cat/1.jpg": b"new", "dog/6.jpg": b"d6"})
    del s3.objects["cat/5.jpg"]
    table.write_text(TABLE.replace("9", "8") + "6.jpg,3\n")
    shutil.rmtree(feedfs.cache)
    s3.requests.clear()

    own = feedfs.mount(source="view://v")
    assert (files_below(own), feedfs.ls("view://v", "--where", "age = 9"), s3.requests) == (
        before,
        ["dog/3.jpg"],
        [],
    )
    assert errno_of((own / "cat/1.jpg").read_bytes) == errno.ESTALE
    beside = feedfs.mount() / ".views/v"
    assert files_below(beside) == before

    report = feedfs.run("view", "refresh", "v").stdout
    for line in [
        "1 added: dog/6.jpg",
        "1 removed: cat/5.jpg",
        "1 changed: cat/1.jpg",
        "1 with other values: dog/3.jpg",
    ]:
        assert line in report
    feedfs.run("warm", beside / "dog")  # Makes the daemon look at the view again.
    assert files_below(own) == files_below(beside) == before
    assert contents(feedfs.mount(source="view://v")) == {
        "cat/1.jpg": b"new",
        "dog/3.jpg": b"d3",
        "dog/6.jpg": b"d6",
    }

    table.unlink()
    again = feedfs.run("view", "refresh", "v")
    assert "Nothing changed" in again.stdout
    assert "using the view's copy" in again.stderr


def test_a_failed_refresh_or_create_loses_nothing(feedfs, s3):
    s3.put(PETS)
    feedfs.create("v", "s3://data", *DOGS)
    assert "--force" in feedfs.fail("view", "create", "v", "s3://data")
    assert "no file is left" in feedfs.fail("view", "create", "v", "s3://data", "--where", "0", "--force")
    s3.objects = only(PETS, "cat")
    assert "no file is left" in feedfs.fail("view", "refresh", "v")
    assert feedfs.ls("view://v") == sorted(only(PETS, "dog"))
    assert os.listdir(feedfs.home / ".local/share/feedfs/views") == ["v.view"]


def test_sources_merge_and_views_stack(feedfs, s3):
    s3.put(PETS)
    local = feedfs.home / "split=extra"
    (local / "bird").mkdir(parents=True)
    (local / "bird/1.jpg").write_bytes(b"b1")
    other = FakeS3()
    try:
        other.put({"cat/1.jpg": b"other"})
        feedfs.create("far", "s3://data", "--endpoint-url", other.url)
        feedfs.create("all", "s3://data", local, "a/b=view://far", "--endpoint-url", s3.url)
        feedfs.create("ones", "view://all", "--where", "stem = '1'", "--layout", "{label}.{ext}")
        for name in ("far", "all"):
            feedfs.run("view", "rm", name)
        assert contents(feedfs.mount(source="view://ones")) == {
            "a.jpg": b"other",
            "bird.jpg": b"b1",
            "cat.jpg": b"c1",
        }
    finally:
        other.close()
    assert "no view 'all'" in feedfs.fail("view", "refresh", "ones")
    said = feedfs.fail("ls", "s3://data/cat", local / "bird")
    assert f"'1.jpg' of s3://data/cat and '1.jpg' of {local}/bird would both be at '1.jpg'" in said
    assert feedfs.ls("split=extra", "x=split=extra", cwd=feedfs.home) == ["bird/1.jpg", "x/bird/1.jpg"]


def test_a_mount_point_stands_for_what_it_shows(feedfs, s3):
    s3.put(PETS)
    point = feedfs.mount()
    unnamed = feedfs.mount("--labels", "-", "--layout", "{age}.jpg", input=TABLE)
    s3.put({"dog/later.jpg": b""})
    s3.requests.clear()
    feedfs.create("dogs", point / "dog")
    feedfs.create("jpeg", point / ".views/dogs", "--where", "ext = 'jpg'")
    feedfs.create("old", unnamed, "--where", "age > 10")
    assert s3.requests == []
    feedfs.unmount(point)
    feedfs.unmount(unnamed)
    assert contents(feedfs.mount(source="view://jpeg")) == {"3.jpg": b"d3"}
    assert contents(feedfs.mount(source="view://old")) == {"11.jpg": b"c2"}
    for name in ("dogs", "jpeg"):
        assert "1 added: later.jpg" in feedfs.run("view", "refresh", name).stdout
    assert "mount it again" in feedfs.fail("view", "refresh", "old")


def test_an_export_gives_a_colleague_the_same_tree_and_no_secret(feedfs, s3):
    s3.put(PETS)
    (feedfs.home / ".aws").mkdir()
    (feedfs.home / ".aws/credentials").write_text(
        "[mine]\naws_access_key_id=KEYID\naws_secret_access_key=SECRET\n"
    )
    recipe = ["--labels", "-", "--layout", "{age}/{name}", "--split", "a=50,b=50"]
    feedfs.create("v", "s3://data", "--profile", "mine", *recipe, input=TABLE)
    ours = feedfs.mount(source="view://v")
    tree = contents(ours)
    assert all("KEYID" in request.headers["authorization"] for request in s3.gets())
    export = feedfs.home / "v.feedfs"
    feedfs.run("view", "export", "v", export, umask=0o022)
    assert export.stat().st_mode & 0o777 == 0o644

    home = feedfs.home / "colleague"
    colleague = {
        "HOME": str(home),
        "FEEDFS_CACHE_DIR": str(home / "cache"),
        "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
    }
    assert f"reads from s3://data at {s3.url}" in feedfs.run("view", "import", export, env=colleague).stdout
    theirs = feedfs.mount(source="view://v", env=colleague)
    assert contents(theirs) == tree
    assert feedfs.ls("view://v", "--json") == feedfs.ls("view://v", "--json", env=colleague)
    assert "Nothing changed" in feedfs.run("view", "refresh", "v", env=colleague).stdout
    for folder, private in [(feedfs.home, [b"KEYID", b"SECRET"]), (home, [b"KEYID", b"SECRET", b"mine"])]:
        stored = folder / ".local/share/feedfs/views/v.view"
        assert stored.stat().st_mode & 0o777 == 0o600
        assert not any(word in stored.read_bytes() for word in private)

    assert "--force" in feedfs.fail("view", "import", export)
    piped = subprocess.run(
        feedfs.command("view", "export", "v", "-"), env=feedfs.env, stdout=subprocess.PIPE
    ).stdout
    assert piped == export.read_bytes()
    export.write_bytes(piped[:-1])
    assert "damaged or cut short" in feedfs.fail("view", "import", export, "w")


def install(feedfs, fixture):
    if fixture.endswith(".view"):
        (views := feedfs.home / ".local/share/feedfs/views").mkdir(parents=True)
        shutil.copy(FIXTURES / fixture, views / f"{fixture.partition('-')[0]}.view")
    else:
        feedfs.run("view", "import", FIXTURES / fixture)


@pytest.mark.parametrize("fixture", ["pets-1.view", "pets-1.export", "pets-3.view", "pets-3.export"])
def test_views_of_every_released_format_open(feedfs, s3, fixture):
    s3.put(PETS | {"._junk": b""})
    install(feedfs, fixture)
    point = feedfs.mount("--endpoint-url", s3.url, source="view://pets")
    assert contents(point) == {"a/dog/9.jpg": b"d3", "b/cat/11.jpg": b"c2", "b/cat/2.jpg": b"c1"}
    assert contents(point / ".views/pets") == contents(point)
    assert [path[2:] for path in feedfs.ls("view://pets", "--where", "age = 9")] == ["dog/9.jpg"]
    assert feedfs.ls("view://pets", "--left-out") == ["._junk", "dog/4.png"]
    assert "Nothing changed" in feedfs.run("view", "refresh", "pets", "--endpoint-url", s3.url).stdout


def test_a_released_view_refreshes_whatever_its_tables_were_saved_in(feedfs, s3):
    def refreshed(names, homes):
        s3.put({"names.csv": names.encode("cp1252"), "homes.csv": homes.encode("utf-16le")})
        feedfs.run("view", "refresh", "legacy", "--endpoint-url", s3.url)
        return feedfs.ls("view://legacy")

    s3.put(PETS)
    install(feedfs, "legacy-2.view")
    names, homes = "file,called\n1.jpg,Zoé\n3.jpg,Rex\n", "file,home\n1.jpg,Köln\n3.jpg,Łódź\n"
    before = ["Köln/Zoé.jpg", "Łódź/Rex.jpg"]
    assert feedfs.ls("view://legacy") == before
    for name in ("Noël", "René"):
        assert refreshed(f"{names}2.jpg,{name}\n", homes + "2.jpg,Brno\n") == [f"Brno/{name}.jpg", *before]


def test_show_and_list(feedfs, s3):
    s3.put(PETS | {"dog/5.jpg": b"", "dog/6.jpg": b"", "\x1b[2J/7.jpg": b""})
    assert json.loads(feedfs.run("view", "list", "--json").stdout) == []
    feedfs.create("v", "s3://data", "--where", "ext != 'gif'", "--split", "all=100")
    shown = feedfs.run("view", "show", "v").stdout
    assert "--where \"ext != 'gif'\"" in shown
    assert "7 files, 8 B" in shown
    assert "\x1b" not in shown
    assert [line.count("█") for line in shown.splitlines()[-3:]] == [40, 20, 10]
    report = json.loads(feedfs.run("view", "show", "v", "--json").stdout)
    assert (report["labels"][0], report["parts"]) == ({"label": "dog", "files": 4}, {"all": 7})
    subprocess.run(
        f"{feedfs.program} view create w {report['recipe']}", shell=True, env=feedfs.env, check=True
    )
    assert feedfs.ls("view://w") == feedfs.ls("view://v")
    assert [line.split()[:2] for line in feedfs.run("view", "list").stdout.splitlines()[1:]] == [
        ["v", "7"],
        ["w", "7"],
    ]


def test_a_damaged_view_is_an_error_and_not_an_absence(feedfs, s3):
    s3.put(PETS)
    feedfs.create("v", "s3://data")
    os.truncate(feedfs.home / ".local/share/feedfs/views/v.view", 9000)
    point = feedfs.mount()
    assert errno_of((point / ".views/v").stat) == errno.EIO
    assert "v.view is damaged" in feedfs.run("view", "list").stdout
    assert "v.view is damaged" in feedfs.fail("ls", "view://v")
    feedfs.create("v", "s3://data", "--force")
    assert contents(point / ".views/v") == PETS


def test_on_belongs_to_the_table_before_it(feedfs, s3):
    s3.put(PETS)
    (feedfs.home / "a.csv").write_text("x,y,p\n1,2,first\n2,1,second\n")
    (feedfs.home / "b.csv").write_text("x,y,q\n1,2,first\n2,1,second\n")
    tables = ["--on", "x", "--labels", "a.csv", "--labels", "b.csv", "--on", "y"]
    where = ["--where", "p = 'first'", "--where", "q IS NOT NULL"]
    assert feedfs.ls("s3://data", *tables, *where, "--layout", "{q}/{name}", cwd=feedfs.home) == [
        "second/1.jpg"
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("view://nothing", "no view 'nothing'"),
        ("view://v/bird", "nothing at view://v/bird"),
        ("../up=s3://data", "no folder inside the tree"),
        ("s3://data --where 0", "no file is left"),
        ("s3://data --where sise>1", "did you mean 'size'"),
        ("s3://data --sample 0.1", "such as 2.5%"),
        ("s3://data --split train=80,val=10", "add up to 90"),
        ("s3://data --layout {label}", "'cat/1.jpg' and 'cat/2.jpg' would both be at 'cat'"),
        ("s3://data --on id", "--labels"),
        ("s3://data --labels /no/such.csv", "check --labels"),
        ("s3://data --labels s3://data/cat", "it is a folder"),
        ("s3://data --labels - --labels -", "only one table"),
        ("s3://data --labels -", "no column holds the path, name or stem of a file"),
    ],
)
def test_a_wrong_recipe(feedfs, s3, arguments, words):
    s3.put(PETS)
    feedfs.create("v", "s3://data")
    point = feedfs.new_point()
    for command in (["mount", *arguments.split(), point], ["view", "create", "w", *arguments.split()]):
        assert words in feedfs.fail(*command, input="id,label\nnobody,x\n")
    assert not is_mounted(point)


@pytest.mark.parametrize("name", ["../x", ".hidden", "a\nb", "x" * 300])
def test_a_name_cannot_leave_the_data_directory(feedfs, name):
    assert "cannot be a view's name" in feedfs.fail("view", "create", name, "s3://data")
    assert "no view" in feedfs.fail("view", "rm", name)


@pytest.mark.parametrize(
    ("table", "flags", "warning"),
    [
        ("f,label\n1,NA\n2,cat\n", [], "nullif(label, 'NA')"),
        ("f,label\n1,cat|dog\n2,cat\n3,dog\n", [], "split(label, '|')"),
    ],
)
def test_likely_mistakes_get_a_warning(feedfs, s3, tmp_path, table, flags, warning):
    s3.put({name: b"x" for i in (1, 2, 3) for name in (f"images/{i}.jpg", f"labels/{i}.txt")})
    (tmp_path / "t.csv").write_text(table)
    assert warning in feedfs.run("ls", "s3://data", "--labels", tmp_path / "t.csv", *flags).stderr


def test_an_export_replaces_only_an_export(feedfs, s3, tmp_path):
    s3.put(PETS)
    feedfs.create("v", "s3://data")
    file = tmp_path / "labels.csv"
    file.write_text(TABLE)
    assert "--force" in feedfs.fail("view", "export", "v", file)
    assert file.read_text() == TABLE
    feedfs.run("view", "export", "v", file, "--force")
    feedfs.run("view", "export", "v", file)


def test_flags_neither_leak_into_a_view_nor_redirect_it(feedfs, s3, tmp_path):
    (tmp_path / "a").write_bytes(b"1")
    feedfs.create("local", tmp_path)
    secret = ["--endpoint-url", "https://key:hunter2@127.0.0.1:1"]
    assert "hunter2" not in feedfs.fail("view", "create", "v", "view://local", *secret)

    files = s3.put(PETS)
    feedfs.create("base", "s3://data")
    other = FakeS3()
    try:
        other.put({"t.csv": TABLE.encode()})
        feedfs.create("v", "view://base", "--labels", "s3://data/t.csv", "--endpoint-url", other.url)
    finally:
        other.close()
    assert contents(feedfs.mount(source="view://v")) == files
