"""--exclude, --dedup, --select and sizes."""

import io
import json
import shutil
from collections import Counter

import numpy as np
import pytest
from helpers import ROOT, contents, make_files
from packing import tar_of

# The points of a clump are close, in distance and in angle.
CLUMPS = 100 * np.random.default_rng(0).normal(size=(12, 20))
PATHS = sorted(f"{label}/{i:03}.jpg" for label in "ab" for i in range(120))
CLUMP_OF = {path: max(0, i % 120 - 108) for i, path in enumerate(PATHS)}
ROWS = np.array([CLUMPS[CLUMP_OF[path]] for path in PATHS]) + np.random.default_rng(1).normal(size=(240, 20))
KCENTER = ["--select", "kcenter", "--embeddings"]


@pytest.fixture
def embeddings(feedfs, s3):
    s3.put({f"set/{path}": path.encode() for path in PATHS})
    np.save(feedfs.home / "rows.npy", ROWS.astype("f4"))
    return feedfs.home / "rows.npy"


@pytest.fixture
def table(feedfs, embeddings):
    """A file's loss is its place."""
    (feedfs.home / "t.csv").write_text(
        "file,loss,word\n" + "".join(f"{path},{i},w\n" for i, path in enumerate(PATHS))
    )
    return ["--labels", feedfs.home / "t.csv"]


def clumps(paths):
    return sorted(CLUMP_OF["/".join(path.split("/")[-2:])] for path in paths)


@pytest.mark.parametrize("form", ["f4", ">f8", "f2", "i2", "columns", "pooled", "version 2"])
def test_kcenter_finds_each_labels_rare_clumps(feedfs, embeddings, form):
    forms = {"columns": np.asfortranarray(ROWS), "pooled": ROWS[:, :, None, None], "version 2": ROWS}
    with open(embeddings, "wb") as file:
        np.lib.format.write_array(
            file, forms[form] if form in forms else ROWS.astype(form), (2, 0) if form == "version 2" else None
        )
    assert clumps(feedfs.ls("s3://data/set", "--sample", "10%", *KCENTER, embeddings)) == sorted(
        [*range(12)] * 2
    )


def test_rows_follow_the_source_through_filters_folders_and_splits(feedfs, embeddings):
    recipe = ["--sample", "12", *KCENTER, embeddings]
    assert clumps(feedfs.ls("s3://data/set", "--where", "label = 'b'", *recipe)) == [*range(12)]
    assert "has 240 rows, but the source has 120" in feedfs.fail("ls", "s3://data/set/b", *recipe)

    order = np.random.default_rng(2).permutation(240)
    np.save(embeddings, ROWS[order])
    listed = "".join(PATHS[i] + "\r\n" for i in order)
    (feedfs.home / "rows.paths.txt").write_text(listed, encoding="utf-16")
    feedfs.create("b", "s3://data/set", "--where", "label = 'b'")
    feedfs.create("parts", "view://b", "--split", "x=1,y=1")
    for source in ("view://b", "view://parts"):
        assert clumps(feedfs.ls(source, *recipe, "--balance", "none")) == [*range(12)]
    assert clumps(f"b/{name}" for name in feedfs.ls("s3://data/set/b", *recipe)) == [*range(12)]
    assert "not clear whether" in feedfs.fail("ls", "x=s3://data/set", "y=s3://data/set", *recipe)


def test_dedup_keeps_one_of_each_and_what_it_cannot_compare(feedfs, embeddings):
    recipe = ["s3://data/set", "--embeddings", embeddings, "--dedup"]
    assert clumps(feedfs.ls(*recipe, "0.99")) == [*range(12)]
    rows = ROWS.copy()
    rows[5], rows[7] = np.nan, 3 * rows[6]
    np.save(embeddings, rows)
    result = feedfs.run("ls", *recipe, "1")
    assert "no embedding for 1 sample, such as 'a/005.jpg'" in result.stderr
    assert set(PATHS) - set(result.stdout.split()) in ({PATHS[6]}, {PATHS[7]})


def test_dedup_passes_over_samples_of_several_images(feedfs, embeddings):
    result = feedfs.run(
        "ls", "s3://data/set", "--group", "{stem}", "--embeddings", embeddings, "--dedup", "0.9"
    )
    assert "several embeddings for 120 samples" in result.stderr and result.stdout.split() == PATHS


def test_kcenter_keeps_away_from_what_is_labelled(feedfs, embeddings):
    (feedfs.home / "done.csv").write_text("file,label\n" + "".join(f"{path},x\n" for path in PATHS[108:118]))
    labels = ["s3://data/set", "--labels", feedfs.home / "done.csv"]
    feedfs.create("done", *labels, "--where", "label = 'x'")
    assert clumps(feedfs.ls(*labels, "--exclude", "done", "--sample", "2", *KCENTER, embeddings)) == [10, 11]


def test_top_and_coverage(feedfs, table):
    def places(*flags):
        return [PATHS.index(path) for path in feedfs.ls("s3://data/set", *table, *flags)]

    assert places("--sample", "4", "--select", "top", "--score", "loss") == [236, 237, 238, 239]
    assert places("--sample", "2", "--select", "top", "--score=-loss", "--balance", "labels") == [0, 120]
    coverage = ["--select", "coverage", "--score", "loss * loss", "--balance", "none", "--sample", "50"]
    chosen = places(*coverage)
    assert sorted(min(49, 50 * place**2 // 215**2) for place in chosen) == [*range(50)]
    assert max(chosen) < 216 < max(places(*coverage, "--drop-hardest", "0"))


@pytest.mark.parametrize("method", ["random", "kcenter", "top", "coverage"])
def test_a_size_gives_the_largest_summary_that_fits(feedfs, s3, embeddings, table, method):
    sizes = {path: 4000 if CLUMP_OF[path] == 0 else 10 + CLUMP_OF[path] for path in PATHS}
    s3.put({f"set/{path}": bytes(size) for path, size in sizes.items()})
    aids = {"random": [], "kcenter": ["--embeddings", embeddings]}.get(method, ["--score", "loss"])
    recipe = ["s3://data/set", *table, "--select", method, *aids, "--sample"]
    chosen = feedfs.ls(*recipe, "40K")
    assert chosen == feedfs.ls(*recipe, str(len(chosen)))
    assert (
        sum(map(sizes.get, chosen)) <= 40960 < sum(map(sizes.get, feedfs.ls(*recipe, str(len(chosen) + 1))))
    )
    assert feedfs.ls(*recipe, "1G") == PATHS
    assert feedfs.ls(*recipe, "3K") == [path for path in PATHS if CLUMP_OF[path]]


def test_each_round_is_one_command(feedfs, s3, embeddings):
    rounds = []
    for turn in range(3):
        recipe = ["--exclude", "round-*", "--sample", "4", "--balance", "none", *KCENTER, embeddings]
        feedfs.create(f"round-{turn}", "s3://data/set", *recipe, "--layout", "new/{label}/{name}")
        rounds.append(feedfs.ls(f"view://round-{turn}"))
    # It keeps away from the earlier rounds too.
    assert clumps(path for paths in rounds for path in paths) == [*range(12)]
    feedfs.run("view", "export", "round-1", feedfs.home / "export")
    feedfs.run("view", "import", feedfs.home / "export", "copy")
    assert "Nothing changed" in feedfs.run("view", "refresh", "copy").stdout
    assert (
        "--exclude round-0 --embeddings"
        in json.loads(feedfs.run("view", "show", "copy", "--json").stdout)["recipe"]
    )
    assert len(feedfs.ls("s3://data", "--exclude", "view://round-0/new", "--exclude", "round-1")) == 232
    assert s3.gets() == []


def test_members_are_excluded_and_samples_stay_whole(feedfs, s3):
    files = {path + kind: data for path, data in make_files(40, 10).items() for kind in (".jpg", ".txt")}
    s3.put({"all.tar": tar_of(files)})
    feedfs.create("some", "s3://data", "--expand=merge", "--sample", "200B")
    some, rest = feedfs.ls("view://some"), feedfs.ls("s3://data/all.tar", "--expand", "--exclude", "some")
    assert sorted(some + rest) == sorted(files)
    assert list(Counter(path[:-4] for path in some).values()) == [2] * 10
    feedfs.create("images", "view://some", "--where", "ext = 'jpg'")
    assert feedfs.ls("s3://data/all.tar", "--expand", "--exclude", "images") == rest
    assert contents(feedfs.mount(source="view://some")) == {path: files[path] for path in some}


def saved(save, *arrays):
    file = io.BytesIO()
    save(file, *arrays)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (saved(np.savez, ROWS), "numpy.save"),
        (saved(np.save, ROWS)[:-1], "cut short"),
        (saved(np.save, ROWS[:, 0]), "shape"),
        (saved(np.save, ROWS.astype(object)), "plain numbers"),
        (saved(np.save, ROWS * np.inf), "no embedding for any"),
        (b"", "no .npy file"),
    ],
    ids=range(6),
)
def test_unusable_embeddings_are_explained(feedfs, embeddings, content, words):
    embeddings.write_bytes(content)
    assert words in feedfs.fail("ls", "s3://data/set", "--sample", "5", *KCENTER, embeddings)


def test_mistakes_are_explained(feedfs, table):
    for flags, words in {
        "--select top --score loss": "--sample 10%",
        "--sample 5 --select best": "random, kcenter, top or coverage",
        "--sample 5 --select kcenter": "feedfs embed",
        "--sample 5 --select top": "--score",
        "--sample 5 --score loss": "--select top",
        "--sample 5 --select top --score los": "loss",
        "--sample 5 --select top --score word": "no finite number",
        "--sample 5 --select top --score NULL": "no score for any",
        "--sample 10k": "count or a size",
        "--dedup 0.05 --embeddings x.npy": "0.98",
        "--dedup 0.9 --embeddings x.npy": "check --embeddings",
        "--exclude nothing": "no view 'nothing'",
    }.items():
        assert words in feedfs.run("ls", "s3://data/set", *table, *flags.split(), code=1).stderr, flags


def test_version_2_views_and_exports_open(feedfs):
    views = feedfs.home / ".local/share/feedfs/views"
    views.mkdir(parents=True)
    shutil.copy(ROOT / "tests/fixtures/hard-2.view", views)
    feedfs.run("view", "import", ROOT / "tests/fixtures/hard-2.export", "imported")
    for name in ("hard-2", "imported"):
        assert feedfs.ls(f"view://{name}", "--where", "loss > 1") == ["dog/3.jpg"]
        recipe = json.loads(feedfs.run("view", "show", name, "--json").stdout)["recipe"]
        assert recipe == "s3://data --exclude seen --sample 2 --select top --score loss --balance labels"
        assert (
            "from a source of 4 files" in feedfs.run("view", "show", name, "--html", "-", "--offline").stdout
        )
