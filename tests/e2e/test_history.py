"""A view's versions, and what differs between sources."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import ROOT, contents


def log(feedfs, name="v"):
    return json.loads(feedfs.run("view", "log", name, "--json").stdout)


def versions(feedfs, name="v"):
    return [each["version"] for each in log(feedfs, name)]


def diff(feedfs, *sources):
    return json.loads(feedfs.run("view", "diff", *sources, "--json").stdout)


def test_refreshing_replacing_and_importing_keep_the_versions_before(feedfs, s3):
    first = dict(s3.put({"cat/1": b"a", "dog/2": b"b"}))
    feedfs.create("v", "s3://data")
    assert "Nothing changed" in feedfs.run("view", "refresh", "v").stdout
    assert versions(feedfs) == [1]
    s3.put({"dog/3": b"c"})
    assert "kept as view://v@1" in feedfs.run("view", "refresh", "v").stdout
    feedfs.create("v", "s3://data", "--where", "label = 'dog'", "--force")
    feedfs.run("view", "export", "v@1", feedfs.home / "first")
    feedfs.run("view", "import", feedfs.home / "first", "--force")

    assert [
        (each["version"], each["files"], each.get("added"), each.get("removed")) for each in log(feedfs)
    ] == [
        (1, 2, None, None),
        (2, 3, 1, 0),
        (3, 2, 0, 1),
        (4, 2, 1, 1),
    ]
    assert "1 removed, s3://data --where \"label = 'dog'\"" in feedfs.run("view", "log", "v").stdout
    assert contents(feedfs.mount(source="view://v@1")) == first
    assert contents(feedfs.mount() / ".views/v@2") == s3.objects
    assert feedfs.ls("view://v@3/dog") == ["2", "3"]
    assert feedfs.ls("view://v@4") == feedfs.ls("view://v")
    assert [each["name"] for each in json.loads(feedfs.run("view", "list", "--json").stdout)] == ["v"]
    for missing in ("v@0", "v@5"):
        assert "'feedfs view log v'" in feedfs.fail("ls", f"view://{missing}")
    assert "cannot be changed" in feedfs.fail("view", "refresh", "v@1")
    assert "cannot be changed" in feedfs.fail("view", "create", "v@9", "s3://data")


def test_numbers_outlast_pruning(feedfs, s3):
    s3.put({str(i): b"x" for i in range(9)})
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: feedfs.create("v", "s3://data", "--sample", str(n), "--force"), range(1, 7)))
    assert sorted(each["files"] for each in log(feedfs)) == versions(feedfs) == [1, 2, 3, 4, 5, 6]
    second = feedfs.ls("view://v@2")
    point = feedfs.mount(source="view://v@2")
    feedfs.run("view", "rm", "v@5")
    assert "current version" in feedfs.fail("view", "rm", "v@6")
    feedfs.run("view", "prune", "v", "--last", "3")
    assert versions(feedfs) == [3, 4, 6]
    assert list(contents(point)) == second
    feedfs.run("view", "prune", "v")
    feedfs.create("v", "s3://data", "--force")
    assert versions(feedfs) == [6, 7]
    feedfs.run("view", "rm", "v")
    assert not list((feedfs.home / ".local/share/feedfs/views").iterdir())


@pytest.mark.parametrize("fixture", ["pets-1.view", "hard-2.view"])
def test_a_released_view_is_version_1(feedfs, s3, fixture):
    views = feedfs.home / ".local/share/feedfs/views"
    views.mkdir(parents=True)
    for name in ("v", "run@2"):
        shutil.copy(ROOT / "tests/fixtures" / fixture, views / f"{name}.view")
    paths = feedfs.ls("view://v")
    assert versions(feedfs) == versions(feedfs, "run@2") == [1]
    s3.put({"new": b""})
    feedfs.create("v", "s3://data", "--force")
    assert feedfs.ls("view://v@1") == feedfs.ls("view://run@2") == feedfs.ls("view://run@2@1") == paths


def test_diff_takes_any_two_sources(feedfs, s3):
    s3.put({name: name.encode() for name in ("same", "gone", "rewritten", "grown", "relabelled")})
    table = feedfs.home / "t.csv"
    table.write_text("file,label\nsame,a\nrelabelled,a\n")
    feedfs.create("v", "s3://data", "--labels", table)
    copy = feedfs.home / "copy"
    shutil.copytree(feedfs.mount(), copy)
    del s3.objects["gone"]
    s3.put({"new": b"", "rewritten": b"REWRITTEN", "grown": b"grown up"})
    table.write_text("file,label\nsame,a\nrelabelled,b\n")
    feedfs.run("view", "refresh", "v")
    s3.requests.clear()

    of_bytes = {"added": ["new"], "removed": ["gone"], "changed": ["grown", "rewritten"], "relabelled": []}
    of_labels = {"changed": ["grown", "relabelled", "rewritten"], "relabelled": ["relabelled"]}
    assert diff(feedfs, "view://v@1", "v") == of_bytes | of_labels
    assert diff(feedfs, "v@1", "s3://data") == of_bytes
    assert not s3.gets()
    assert diff(feedfs, copy, "s3://data") == of_bytes
    assert feedfs.run("view", "diff", "v", "s3://data").stdout == ""
    assert "removed     gone\n" in feedfs.run("view", "diff", "v@1", "v@2").stdout


@pytest.mark.parametrize("recipe", [(), ("--split", "a=1,b=1")])
def test_a_refresh_that_renumbers_the_classes_says_so(feedfs, s3, recipe):
    def add(kind):
        s3.put({f"{kind}/{i}.png": f"{kind}{i}".encode() for i in range(20)})

    add("cat")
    add("dog")
    feedfs.create("v", "s3://data", *recipe)
    point = feedfs.mount(source="view://v")
    add("zebra")
    assert "renumber" not in feedfs.run("view", "refresh", "v").stderr
    add("cow")
    said = "renumbers 2 of the classes"
    assert (
        said in (result := feedfs.run("view", "refresh", "v")).stderr
        and "'dog' was 1 and is now 2" in result.stderr
    )
    assert "'dog' was 1 and is now 2" in feedfs.run("refresh", point).stderr


def test_the_loss_of_all_labels_is_a_difference(feedfs, s3):
    s3.put({"a.jpg": b"a"})
    feedfs.create("v", "s3://data", "--labels", "-", input="file,label\na.jpg,cat\n")
    feedfs.create("v", "s3://data", "--force")
    assert "a.jpg" in feedfs.attempt("view", "diff", "view://v@1", "view://v").stdout
    assert "a.jpg" not in feedfs.attempt("view", "diff", "view://v@1", "s3://data").stdout
