"""`simgym data fetch`, against a server on this machine. No test contacts the official address."""

import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import groupby

import pytest
from filelock import FileLock

from simgym.core import limits
from simgym.data import acl6060, download, load_corpus
from simgym.data.mteval import read_segments

TALKS = ["t1", "t1", "t2"]
TEXTS = {
    "en": ["We study V&L models.", "The loss is < 1.", "Thank you."],
    "de": ["Wir untersuchen V&L-Modelle.", "Der Verlust ist < 1.", "Danke schön."],
    "zh": ["我们研究V&L模型。", "损失 < 1。", "谢谢。"],
}


def xml(lines, talks=TALKS):
    docs = [
        f'<doc docid="{talk}">\n<abstract>Q&A</abstract>\n'
        + "".join(f'<seg id="{at + 1}">{lines[at]}</seg>\n' for at in places)
        + "</doc>\n"
        for talk, places in groupby(range(len(lines)), talks.__getitem__)
    ]
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<mteval><srcset>\n{"".join(docs)}</srcset></mteval>\n'


def member(split, lang):
    return f"2/acl_6060/{split}/text/xml/ACL.6060.{split}.en-xx.{lang}.xml"


MEMBERS = {member(split, lang): xml(lines) for split in ("dev", "eval") for lang, lines in TEXTS.items()}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in members.items():
            if content is not None:
                archive.writestr(name, content)
    return packed.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.ranges.append(self.headers["Range"])
        fault = server.faults.pop(0) if server.faults else None
        start = 0
        if self.headers["Range"] and self.headers["If-Range"] == server.tag and fault != "ignore range":
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        if isinstance(fault, int) or start >= len(server.body):
            return self.send_error(fault or 416)
        self.send_response(206 if start else 200)
        if start:
            start += fault == "wrong range"
            self.send_header("Content-Range", f"bytes {start}-{len(server.body) - 1}/{len(server.body)}")
        if server.tag:
            self.send_header("ETag", server.tag)
        if fault != "no length":
            self.send_header("Content-Length", str(len(server.body) - start))
        self.end_headers()
        self.wfile.write(server.body[start:][: 400 if fault == "cut" else None])

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """It stands for the official address, and the cache is empty."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.tag, server.faults, server.ranges = zipped(MEMBERS), '"one"', [], []
        monkeypatch.setattr(acl6060, "URL", f"http://127.0.0.1:{server.server_port}/acl.zip")
        monkeypatch.setattr(download, "PAUSES_S", (0, 0))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("SIMGYM_HOME", str(tmp_path / "home"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(cli, monkeypatch):
    """The command, with the three sentences above as what each split is known to hold."""
    hashes = {lang: acl6060.text_hash(lines) for lang, lines in TEXTS.items()}
    for split, known in acl6060.SPLITS.items():
        monkeypatch.setitem(acl6060.SPLITS, split, acl6060.Split({"t1": 2, "t2": 1}, hashes, known.official))
    return lambda *options: cli("data", "fetch", "acl6060", *options)


def cached():
    return sorted(path.name for path in acl6060.folder().iterdir() if path.name != ".lock")


def assert_fetched(result):
    assert result.code == 0, result.err
    assert cached() == [f"{split}.{ending}" for split in ("dev", "eval") for ending in ("de", "en", "talk", "zh")]
    for name, lang in (("acl6060:dev", "de"), ("acl6060:eval", "zh")):
        rows = [(sentence.source, sentence.reference, sentence.talk) for sentence in load_corpus(name, lang=lang)]
        assert rows == list(zip(TEXTS["en"], TEXTS[lang], TALKS, strict=True))


def test_the_fetched_corpus_is_that_of_the_benchmarks(cli, server, public_data):
    public = public_data / "acl6060"
    dev = {end: (public / f"dev.{end}").read_text("utf-8").splitlines() for end in (*TEXTS, "talk")}
    server.body = zipped(
        {member("eval", lang): (public / f"xml/ACL.6060.eval.en-xx.{lang}.xml").read_bytes() for lang in TEXTS}
        | {member("dev", lang): xml(dev[lang], dev["talk"]) for lang in TEXTS}
    )
    result = json.loads(cli("data", "fetch", "acl6060", "--json").out)
    assert result["corpora"]["acl6060:dev"] == {"sentences": 468, "talks": 5, "languages": ["de", "en", "zh"]}
    assert result["warnings"] == []
    for lang in ("de", "zh"):
        assert load_corpus("acl6060:eval", lang=lang).fingerprint == load_corpus(public / "eval", lang=lang).fingerprint
    assert load_corpus("acl6060:dev", lang="de").timing == "estimated"
    (acl6060.folder() / "dev.segments.tsv").write_bytes((public / "dev.segments.tsv").read_bytes())
    assert load_corpus("acl6060:dev", lang="de").fingerprint == load_corpus(public / "dev", lang="de").fingerprint


def test_it_downloads_once_with_a_bar(fetch, server):
    assert_fetched(first := fetch())
    assert "Downloading" in first.err and "CC BY 4.0" in first.out
    assert_fetched(again := fetch())
    assert again.out.startswith("Already in") and not again.err and len(server.ranges) == 1


@pytest.mark.parametrize(
    ("faults", "tag", "ranges"),
    [
        (["cut"] * 4, '"one"', [None, "bytes=400-", "bytes=800-", "bytes=1200-", "bytes=1600-"]),
        (["cut", "ignore range"], '"one"', [None, "bytes=400-"]),
        (["cut", "wrong range"], '"one"', [None, "bytes=400-", None]),
        (["cut", 416], '"one"', [None, "bytes=400-", None]),
        (["cut"], None, [None, None]),
        ([503, "no length"], '"one"', [None, None]),
    ],
)
def test_a_broken_transfer_is_resumed_or_redone(fetch, server, faults, tag, ranges):
    server.faults, server.tag = faults, tag
    assert_fetched(fetch())
    assert server.ranges == ranges


@pytest.mark.parametrize("changed", [False, True])
def test_a_later_run_goes_on_unless_the_file_has_changed(fetch, server, changed):
    server.faults = ["cut", 503, 503]
    failed = fetch()
    assert failed.code == 2 and "503" in failed.err and "again" in failed.err
    if changed:
        server.body, server.tag = zipped({"README": "New.", **MEMBERS}), '"two"'
    assert_fetched(fetch())
    assert server.ranges[-1] == "bytes=400-"


@pytest.mark.parametrize(
    ("body", "faults", "message"),
    [
        (b"-", [404], "404 Not Found"),
        (b"<html>Please log in</html>", [], "not a whole zip"),
        (zipped(MEMBERS, zipfile.ZIP_STORED).replace(b"Thank", b"Think"), [], "not a whole zip"),
        (bytes(9000), [], "larger than the limit"),
        (bytes(9000), ["no length"], "larger than the limit"),
    ],
    ids=["missing", "a web page", "damaged", "too large", "endless"],
)
def test_a_bad_download_does_not_spoil_the_next(fetch, server, monkeypatch, body, faults, message):
    monkeypatch.setattr(limits, "DOWNLOAD_BYTES", 8000)
    server.body, server.faults = body, faults
    result = fetch()
    assert result.code == 2 and message in result.err
    server.body = zipped(MEMBERS)
    assert_fetched(fetch())
    assert server.ranges == [None, None]


def test_a_mirror_and_a_kept_zip(fetch, server):
    kept = json.loads(fetch("--from", acl6060.URL + "?mirror", "--keep-zip", "--json").out)["zip"]
    assert fetch("--overwrite").code == 0
    assert (acl6060.folder() / "acl6060.zip").samefile(kept) and len(server.ranges) == 1


@pytest.mark.parametrize("form", ["zip", "windows zip", "folder"])
def test_a_copy_that_the_user_has(fetch, server, tmp_path, form):
    extras = {"__MACOSX/._ACL.6060.dev.en-xx.en.xml": "?", "2/drafts/ACL.6060.dev.en-xx.de.xml": "?"}
    members = {
        name.replace("/", "\\" if form == "windows zip" else "/"): text for name, text in (extras | MEMBERS).items()
    }
    (tmp_path / "mine.zip").write_bytes(zipped(members))
    if form == "folder":
        with zipfile.ZipFile(tmp_path / "mine.zip") as archive:
            archive.extractall(tmp_path / "mine")
    assert_fetched(fetch("--from", tmp_path / ("mine" if form == "folder" else "mine.zip")))
    assert not server.ranges and (tmp_path / "mine.zip").exists()


def test_no_member_is_written_where_its_name_points(fetch, server, tmp_path):
    members = {name.replace("2/acl_6060/dev", "../.."): text for name, text in MEMBERS.items()}
    server.body = zipped({**members, "../../../up.txt": "?", str(tmp_path / "absolute.txt"): "?"})
    assert_fetched(fetch())
    assert {path.parent for path in tmp_path.rglob("*") if path.is_file()} == {acl6060.folder()}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({member("eval", "de"): xml([*TEXTS["de"][:2], "Danke."])}, "de.xml is not the official text"),
        ({member("dev", "de"): xml(TEXTS["de"][:2])}, "counts t1 (2), but dev has t1 (2), t2 (1)"),
        ({member("dev", "zh"): xml(TEXTS["zh"], ["t1", "t2", "t2"])}, "counts t1 (1), t2 (2)"),
        ({member("dev", "en"): xml(TEXTS["en"])[:-30]}, "en.xml: this is not valid XML"),
        ({member("dev", "en"): xml(TEXTS["en"]).replace('id="1"', 'id="7"')}, "segment '2' of talk 't1'"),
        ({member("dev", "en"): xml(["Yes.", " ", "No."])}, "segment '2' of talk 't1' is empty"),
        ({member("dev", "en"): None}, "lacks ACL.6060.dev.en-xx.en.xml"),
        ({"old/" + member("dev", "en"): xml(TEXTS["de"])}, "differ"),
        ({member("dev", "fr"): " " * 100_000}, "larger than the limit"),
        (dict.fromkeys(MEMBERS), "holds no file such as"),
    ],
)
def test_wrong_content_is_refused_and_nothing_is_written(fetch, tmp_path, monkeypatch, changes, message):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 100_000)
    (tmp_path / "mine.zip").write_bytes(zipped(MEMBERS | changes))
    result = fetch("--from", tmp_path / "mine.zip")
    assert result.code == 2 and message in result.err and "mine.zip" in result.err
    assert cached() == []


def test_what_cannot_be_checked_against_the_official_text_only_warns(fetch, server):
    french = xml(["Nous étudions.", "La perte.", "Merci."])
    changes = {member("dev", "de"): xml([*TEXTS["de"][:2], "Danke."]), member("dev", "ar"): "<"}
    server.body = zipped(MEMBERS | changes | {member("eval", "fr"): french})
    left_out, differs = json.loads(fetch("--json").out)["warnings"]
    assert left_out.startswith("dev.ar is left out") and "de.xml differs" in differs
    assert load_corpus("acl6060:eval", lang="fr")[2].reference == "Merci."


def test_an_edited_file_is_replaced_only_when_asked(fetch, server, tmp_path):
    fetch()
    (acl6060.folder() / "eval.de").write_text("Eins.\nZwei.\nDrei.\n")
    (tmp_path / "mine.zip").write_bytes(server.body)
    for result in (fetch(), fetch("--from", tmp_path / "mine.zip"), fetch("--keep-zip")):
        assert result.code == 2 and "eval.de" in result.err and "--overwrite" in result.err
    assert (acl6060.folder() / "eval.de").read_text() == "Eins.\nZwei.\nDrei.\n"
    assert_fetched(fetch("--overwrite"))
    assert len(server.ranges) == 2


def test_a_home_that_is_busy_or_cannot_be_written(fetch, tmp_path, monkeypatch):
    with FileLock(acl6060.folder() / ".lock"):
        assert "Another process is fetching" in fetch().err
    (tmp_path / "file").touch()
    monkeypatch.setenv("SIMGYM_HOME", str(tmp_path / "file"))
    assert "Cannot write under" in fetch().err


def test_escapes_are_read_once_and_declared_entities_never():
    text = '<!DOCTYPE d [<!ENTITY x "y">]><doc docid="a"><seg id="1">R&D &amp;lt; &#228; &x; 1 <2</seg></doc>'
    assert read_segments(text.encode("utf-16"), "a.xml", "de") == [("a", "R&D &lt; ä &x; 1 <2")]
