"""`simgym data check`."""

import json

import pytest

from simgym.data import load_corpus

ENGLISH = "We have kept bees in the garden for six years."
GERMAN = "Wir halten seit sechs Jahren Bienen im Garten."
FRENCH = "Nous élevons des abeilles dans le jardin depuis six ans."
CHINESE = "我们在花园里养了六年蜜蜂。"


@pytest.fixture
def check(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        result = cli("data", "check", *arguments, "--json")
        assert result.code == 0, result.err
        return json.loads(result.out)

    return run


def test_it_prints_what_load_corpus_gives(cli):
    corpus = load_corpus("sample:test", lang="de")
    printed = cli("data", "check", "sample:test").out
    for part in (f"{len(corpus)} in 7 talks", "en to de", "also zh", "estimated", corpus.fingerprint, "No warnings"):
        assert part in printed
    assert corpus[0].source in printed and corpus[0].reference in printed


@pytest.mark.parametrize(
    ("files", "arguments", "languages"),
    [
        ({"a.tsv": f"{ENGLISH}\t{FRENCH}"}, ["a.tsv"], ["fr"]),
        ({"a.tsv": f"{ENGLISH}\t{CHINESE}".encode("gbk")}, ["a.tsv"], ["zh"]),
        ({"a.tsv": f"{CHINESE}\t{ENGLISH}"}, ["a.tsv", "--source-lang", "zh_CN"], ["en"]),
        ({"a.csv": f"id,is_ok,en,text_fr,zh_CN\na,yes,{ENGLISH},{FRENCH},{CHINESE}"}, ["a.csv"], ["fr", "zh"]),
        ({"a.csv": f"en,fr,de\n{ENGLISH},{FRENCH},{GERMAN}"}, ["a.csv", "--lang", "DE"], ["de"]),
        ({"a.jsonl": json.dumps({"src": ENGLISH, "tgt": GERMAN})}, ["a.jsonl"], ["de"]),
        ({"a.jsonl": json.dumps({"src": ENGLISH})}, ["a.jsonl"], [None]),
        ({"a.en": ENGLISH, "a.fr": FRENCH, "a.zh-CN": CHINESE, "a.bak": ""}, ["a"], ["fr", "zh"]),
        ({"a.en": ENGLISH, "a.fr": FRENCH, "a.zh": CHINESE}, ["a.zh"], ["zh", "fr"]),
    ],
)
def test_the_target_language_is_found(check, files, arguments, languages):
    summary = check(files, *arguments)
    assert [summary["lang"], *summary["other_langs"]] == languages


@pytest.mark.parametrize(
    ("second", "warning"),
    [
        ({"speaker": "Ann"}, "Ignored columns: 'speaker'."),
        ({"duration_s": None}, "Only some sentences have times"),
        ({"source": ENGLISH, "reference": GERMAN}, "the same source and reference as an earlier one"),
        ({"reference": "It is late, so we go."}, "a copy of the source"),
        ({"source": ENGLISH * 2, "reference": "Ja."}, "far longer or shorter"),
        ({"source": "go " * 201, "reference": "geh " * 201, "duration_s": 80}, "over 200 words"),
        ({"reference": "Es ist sp&#228;t, wir gehen."}, "HTML escapes"),
        ({"reference": "Es ist sp\ufffdt, wir gehen."}, "U+FFFD"),
        ({"duration_s": 0.3}, "words a second"),
        ({"offset_s": 1}, "a start before the end"),
    ],
)
def test_each_warning(check, second, warning):
    first = {"talk": "a", "offset_s": 0, "duration_s": 4, "source": ENGLISH, "reference": GERMAN}
    sound = first | {"offset_s": 5, "source": "It is late, so we go.", "reference": "Es ist spät, also gehen wir."}
    for row, expected in ((sound, []), (sound | second, [True])):
        summary = check({"a.jsonl": f"{json.dumps(first)}\n{json.dumps(row)}"}, "a.jsonl", "--lang", "de")
        assert [warning in found for found in summary["warnings"]] == expected


def test_a_bad_corpus_fails(cli, tmp_path):
    (tmp_path / "a.csv").write_text(f"source,reference,tlak\n{ENGLISH},{GERMAN},a\n")
    result = cli("data", "check", tmp_path / "a.csv", "--json")
    assert (result.code, result.out) == (2, "") and "a.csv, line 2: 'tlak'" in result.err
