"""view show --html, as a real browser reads it."""

import base64
import html
import io
import os
import re
import shutil
import subprocess

from helpers import ROOT, unavailable
from pictures import picture
from PIL import Image

ODD = "<img src=x onerror=alert(1)>\"'&amp;"
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
QUIET += " --disable-component-update --disable-sync"


def parsed_by_browser(page):
    if not shutil.which("chromium"):
        unavailable("this test needs chromium on PATH")
    flags = [
        *QUIET.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={page.parent}/browser",
    ]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    return subprocess.run(
        ["chromium", "--headless", *flags, "--dump-dom", page.as_uri()],
        capture_output=True,
        text=True,
        check=True,
        timeout=200,
    ).stdout


def test_the_page_has_counts_and_thumbnails_and_names_stay_text(feedfs, s3, tmp_path):
    files = {f"cat/{i}.jpg": picture(i, "JPEG", size=(640, 320)) for i in range(300)}
    s3.put(files | {f"{ODD}/{ODD}.png": picture(0), f"{ODD}/bad.png": b"<script>", "dog/1.png": picture(1)})
    feedfs.create(
        "<b>&", "s3://data", "--where", "label != 'dog' AND stem NOT GLOB '1??' /* </pre><script> */"
    )
    result = feedfs.run("view", "show", "<b>&", "--html", tmp_path / "page.html")
    assert "no thumbnail of 1 image" in result.stderr
    assert len(s3.gets()) == 62

    page = parsed_by_browser(tmp_path / "page.html")
    assert not {"script", "b", "a", "link"} & set(
        re.findall(r"<(\w+)", re.sub(r'"[^"<>]*(<[^"]*)?"', "", page))
    )
    table = page.partition('id="labels"')[2].partition("</table>")[0]
    rows = [
        [html.unescape(re.sub("<.*?>", "", cell)) for cell in row.split("<td>")[1:4]]
        for row in table.split("<tr>")[2:]
    ]
    assert rows == [["cat", "200", "300"], [ODD, "2", "2"], ["dog", "0", "1"]]
    images = {
        html.unescape(alt): source for alt, source in re.findall(r'<img alt="([^"]*)" src="([^"]*)">', page)
    }
    sizes = {
        path: Image.open(io.BytesIO(base64.b64decode(source.removeprefix("data:image/jpeg;base64,")))).size
        for path, source in images.items()
    }
    assert sizes.pop(f"{ODD}/{ODD}.png") == (37, 52)
    assert list(sizes.values()) == [(160, 80)] * 60


def test_a_view_of_version_1_has_a_page_even_with_its_store_gone(feedfs):
    feedfs.run("view", "import", ROOT / "tests/fixtures/pets-1.export", "pets")
    result = feedfs.run("view", "show", "pets", "--html", "-", "--offline")
    assert "no thumbnail" in result.stderr
    assert "<bdi>dog</bdi>" in result.stdout and "adds the source's counts" in result.stdout


def test_the_page_has_the_findings_of_the_check_of_those_very_files(feedfs, s3, tmp_path):
    s3.put(
        {
            f"{part}/{kind}/{i}.png": picture([i, len(part), len(kind)])
            for part in ("train", "val")
            for kind in ("ox", "cat")
            for i in range(3)
        }
    )
    s3.put({f"train/yak/{ODD}.png": b"<script>"})
    feedfs.create("v", "s3://data")
    assert "feedfs check view://v" in feedfs.run("view", "show", "v", "--html", "-").stdout
    feedfs.run("check", "view://v", code=1)
    feedfs.run("view", "show", "v", "--html", tmp_path / "page.html")

    page = parsed_by_browser(tmp_path / "page.html")
    found = {
        kind: html.unescape(path)
        for kind, path in re.findall(r'<details id="(\w+)".*?<bdi>(.*?)</bdi>', page, re.S)
    }
    assert found == {"bad_image": f"train/yak/{ODD}.png", "missing_class": "val/yak"}
    assert '<bdi>yak</bdi></td><td>1</td><td class="bad">0' in page
    s3.put({f"train/yak/{ODD}.png": picture(0)})
    feedfs.run("view", "refresh", "v")
    assert "not been checked" in feedfs.run("view", "show", "v", "--html", "-").stdout
    assert "2 problems" in feedfs.run("view", "show", "v@1", "--html", "-").stdout
