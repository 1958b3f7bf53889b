"""A file as people save it gives the same corpus as a clean one, or a message that names the cause."""

import csv
import io
import json
import unicodedata
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simgym.core.errors import SimgymError
from simgym.data import load_corpus

PAIRS = [
    ('She said "yes", and it was good.', "Sie sagte „ja“, und das war schön."),
    ("We grow 20 kilos; that is a lot.", "Wir ernten 20 Kilo; das ist viel für uns."),
    ("Thank you.", "Vielen Dank."),
]
HEADER = ("source", "reference")


def table(rows, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def bare(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def jsonl(rows, names=HEADER):
    return "".join(json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False) + "\n" for row in rows)


def load(folder, name, content, lang="de", **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_corpus(folder / name, lang=lang, **options)


def pairs_of(corpus):
    return [(sentence.source, sentence.reference) for sentence in corpus]


FILES = {
    "a.csv": table([HEADER, *PAIRS]),
    "semicolons.csv": table([HEADER, *PAIRS], ";"),
    "headerless.csv": table(PAIRS),
    "quoted.tsv": table([HEADER, *PAIRS], "\t"),
    "all-quoted.tsv": table([HEADER, *PAIRS], "\t", quoting=csv.QUOTE_ALL),
    "bare.tsv": bare([HEADER, *PAIRS]),
    "headerless.TSV": bare(PAIRS),
    "a.jsonl": jsonl(PAIRS),
}
SAVED = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a bom": lambda text: text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "crcrlf": lambda text: text.replace("\n", "\r\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
    "blank rows": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "odd spaces": lambda text: text.replace(" K", "\u00a0K").replace(" D", "\u2028D").replace(" g", "\x85g").encode(),
    "stray cr": lambda text: text.replace(" Dank", "\rDank").encode(),
}


@pytest.mark.parametrize("saved", SAVED)
def test_every_format_however_it_is_saved(tmp_path, saved):
    for name, text in FILES.items():
        assert pairs_of(load(tmp_path, name, SAVED[saved](text))) == PAIRS, name
    for lang, texts in zip(("en", "de"), zip(*PAIRS, strict=True), strict=True):
        (tmp_path / f"dev.{lang}").write_bytes(SAVED[saved]("\n".join(texts) + "\n"))
    assert pairs_of(load_corpus(tmp_path / "dev", lang="de")) == PAIRS


def test_gbk(tmp_path):
    pairs = [("We keep bees.", "我们在花园里养蜜蜂。"), ("Thank you.", "谢谢大家。")]
    assert pairs_of(load(tmp_path, "a.tsv", bare(pairs).encode("gbk"), lang="zh_CN")) == pairs
    like_western = [("We have kept bees in the garden for six years.", "我们在花园里养了六年蜜蜂。")]
    assert pairs_of(load(tmp_path, "a.tsv", bare(like_western).encode("gbk"), lang="zh")) == like_western


@pytest.mark.parametrize(
    "names",
    [
        (" Source ", "REFERENCE"),
        ("src", "tgt"),
        ("Source text", "Target"),
        ("src", "ref"),
        ("en-US", "DE"),
        ("text_en", "text_de"),
        ("English", "German"),
    ],
)
def test_names_of_columns(tmp_path, names):
    assert pairs_of(load(tmp_path, "a.csv", table([row[::-1] for row in (names, *PAIRS)]), lang="de-DE")) == PAIRS
    assert pairs_of(load(tmp_path, "a.jsonl", jsonl(PAIRS, names))) == PAIRS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("title.csv", "Source: my talks\nExported,2024-05-01\n\n" + FILES["a.csv"]),
        ("excel.csv", "sep=;\n" + FILES["semicolons.csv"] + ";\n;\n"),
        ("pandas.csv", table([("", *HEADER), *((at, *pair) for at, pair in enumerate(PAIRS))])),
        ("joined.csv", table([HEADER, PAIRS[0], HEADER, *PAIRS[1:]])),
        ("tatoeba.txt", bare((*pair, "CC-BY 2.0 (France) Attribution: tatoeba.org") for pair in PAIRS)),
        ("array.json", json.dumps([dict(zip(HEADER, pair, strict=True)) for pair in PAIRS], indent=2)),
        ("hub.jsonl", "\n".join(json.dumps({"id": 1, "translation": {"de": de, "en": en}}) for en, de in PAIRS)),
    ],
)
def test_layouts(tmp_path, name, text):
    assert pairs_of(load(tmp_path, name, text)) == PAIRS


@pytest.mark.parametrize(
    "pairs",
    [
        [('"It is late.', '"Es ist spät.'), ('We go."', 'Wir gehen."')],
        [('"It is late.', "Es ist spät."), ('We go."', "Wir gehen.")],
        [('"Go," he said.', '"Geh", sagte er.'), ("We go.", "Wir gehen.")],
        [('"It is late."', '"Es ist spät."'), ("We go.", "Wir gehen.")],
        [("We go.", "Wir gehen."), ("Source", "Quelle"), ("Reference", "Referenz")],
    ],
)
def test_a_tsv_without_quoting_is_read_as_it_stands(tmp_path, pairs):
    assert pairs_of(load(tmp_path, "a.tsv", bare(pairs))) == pairs
    assert pairs_of(load(tmp_path, "a.tsv", bare(pairs).replace("\n", "\t\n", 1))) == pairs


def test_a_line_break_in_a_quoted_cell(tmp_path):
    rows = [HEADER, ("We go\nhome.", "Wir gehen heim.")]
    for name, text in (("a.csv", table(rows)), ("a.tsv", table(rows, "\t"))):
        assert pairs_of(load(tmp_path, name, text)) == [("We go home.", "Wir gehen heim.")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "source,reference\n", "is empty"),
        ("a.csv", "source,reference\nYes, we go.,Ja.\n", "line 2: there are 3 cells"),
        ("a.csv", 'source,reference\n"We go.,Wir gehen.\nIt is late.",Es ist spät.\n', "line 2: a quote opens here"),
        ("a.csv", "source,reference\nWe go.,Wir gehen.\nIt is late.,\n", "line 3: the reference is missing"),
        ("a.csv", "source,reference\n\n,Wir gehen.\n", "line 3: the source is empty"),
        ("a.csv", "source,ref,target\nWe go.,Wir gehen.,Los.\n", "both 'ref' and 'target'"),
        ("a.csv", "en,fr\nWe go.,Nous partons.\n", "no reference in 'de'.*'fr'"),
        ("a.csv", "source,Übersetzung\nWe go.,Wir gehen.\n", "no reference in 'de'"),
        ("a.csv", "talk,en,de\nBees,We go.,Wir gehen.\nbees,Yes.,Ja.\n", "line 3: the talk 'bees' was 'Bees'"),
        ("a.tsv", bare([("Satz", "Lösung"), *PAIRS]), "line 1: 'Satz' and 'Lösung' are not known names"),
        ("a.tsv", bare(("1", *pair) for pair in PAIRS), "line 1: .* this line has 3"),
        ("a.tsv", bare(pair[::-1] for pair in PAIRS), "source text is not in 'en'"),
        ("a.tsv", "We go.\t我们走吧。\n", "reference text is not in 'de'"),
        ("a.tsv", bare(PAIRS).encode() + "Nice.\tSchön.\n".encode("cp1252"), "line 4: this is not valid UTF-8"),
        ("a.tsv", "Nice.\tSchön für dich.\n".encode("mac_roman"), "line 1: this is not valid UTF-8"),
        ("a.tsv", "Nice.\tSchön.\n".encode().decode("cp1252"), "is garbled"),
        ("a.csv", b"PK\x03\x04\x14\x00", "workbook"),
        ("a.jsonl", jsonl(PAIRS) + '{"source": "We', "line 4: this is not valid JSON"),
        ("a.jsonl", '["We go.", "Wir gehen."]', "line 1: expected an object"),
        ("a.jsonl", '{"source": "We go.", "source": "Yes."}', "both 'source' and 'source'"),
        ("a.jsonl", '{"source": "We go.", "reference": ["a", "b"]}', "'reference' must be one text"),
        ("a.jsonl", '{"source": "We go.\\u0000"}', "U\\+0000"),
        ("a.xml", "<doc/>", "Cannot tell the format"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, name, content, message):
    with pytest.raises(SimgymError, match=message) as error:
        load(tmp_path, name, content)
    assert name in str(error.value)


def test_a_wrong_target_language_is_caught(tmp_path):
    with pytest.raises(SimgymError, match="reference text is not in 'fr'"):
        load(tmp_path, "a.tsv", bare(pairs_of(load_corpus("sample", lang="de"))), lang="fr")


@pytest.mark.parametrize("name", ["ntrex.en-de", "ntrex.en-zh", "mcif.en-de", "tatoeba_anki.en-zh"])
def test_public_tsv_files(public_data, name):
    path = public_data / "parallel" / f"{name}.tsv"
    lines = path.read_text("utf-8").split("\n")[:-1]
    corpus = load_corpus(path, lang=name[-2:])
    quotes = [[cell.count('"') for cell in line.split("\t")[:2]] for line in lines]
    assert [[text.count('"') for text in pair] for pair in pairs_of(corpus)] == quotes


TEXTS = st.lists(
    st.sampled_from(["xy", "Öl", "5", '"', '"q', 'q"', ",", ";", "|", "'", "\\", "#"]), max_size=4
).flatmap(lambda pieces: st.permutations([*pieces, "zz."]).map(" ".join))
ROWS = st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=5)


@settings(max_examples=200)
@given(ROWS, st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_what_a_csv_or_json_writer_writes_is_read_back(tmp_path, pairs, delimiter, quoting):
    assert pairs_of(load(tmp_path, "a.csv", table([HEADER, *pairs], delimiter, quoting=quoting))) == pairs
    assert pairs_of(load(tmp_path, "a.jsonl", jsonl(pairs))) == pairs


@settings(max_examples=200)
@given(ROWS)
def test_bare_quotes_never_merge_rows(tmp_path, pairs):
    pairs = [("We go.", "Wir gehen."), *pairs, ("Yes, we go; now.", "Ja.")]
    assert pairs_of(load(tmp_path, "a.tsv", bare(pairs))) == pairs


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(1, 4000), st.integers(300, 9000)), min_size=3, max_size=3),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", ".")]),
    st.permutations(range(5)),
    st.sampled_from([str.upper, str.title, lambda name: f" {name.replace('_', ' ')} "]),
    st.sampled_from(["", "My talks\n", "Talks, as of May\n\n"]),
    st.sampled_from(sorted(SAVED)),
)
def test_a_timed_table_with_several_quirks_at_once(tmp_path, times_ms, marks, order, spell, title, saved):
    names, (delimiter, point) = ("talk", "offset_s", "duration_s", *HEADER), marks
    offsets_ms = accumulate(step for step, _ in times_ms)
    rows = [
        ("Café", offset / 1000, duration / 1000, *pair)
        for offset, (_, duration), pair in zip(offsets_ms, times_ms, PAIRS, strict=True)
    ]
    typed = [list(map(spell, names))]
    typed += [[str(cell).replace(".", point) if isinstance(cell, float) else cell for cell in row] for row in rows]
    text = title + table([[row[at] for at in order] for row in typed], delimiter)
    assert list(load(tmp_path, "a.csv", SAVED[saved](text))) == list(load(tmp_path, "a.jsonl", jsonl(rows, names)))


VALUES = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("019.,;e- ", max_size=7) | st.text(max_size=4)
)
TIMES = st.sampled_from(["talk", "offset_s", "duration_ms", "end", "word_ends", "word_starts", "line"])


@settings(max_examples=200)
@given(st.lists(st.dictionaries(TIMES, VALUES | st.lists(VALUES, max_size=2), max_size=3), min_size=1, max_size=2))
def test_any_values_give_usable_times_or_a_message(tmp_path, records):
    text = "\n".join(json.dumps({"source": "We go.", **record}) for record in records)
    try:
        corpus = load(tmp_path, "a.jsonl", text)
    except SimgymError as error:
        assert "a.jsonl, line" in str(error)
    else:
        assert len(corpus) == len(records)
        assert all(0 <= sentence.word_ends[0] <= sentence.word_ends[1] <= 40 for sentence in corpus)


@settings(max_examples=400)
@given(st.sampled_from(sorted(FILES)), st.data())
def test_a_damaged_file_never_gives_a_traceback(tmp_path, name, data):
    content = FILES[name].encode()
    start = data.draw(st.integers(0, len(content)))
    patch = data.draw(st.binary(max_size=3) | st.text('"\t\n\r,;[]{}', max_size=3).map(str.encode))
    try:
        corpus = load(tmp_path, name, content[:start] + patch + content[start + data.draw(st.integers(0, 200)) :])
    except SimgymError as error:
        assert name in str(error)
    else:
        assert all(sentence.words for sentence in corpus)


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("words.tsv", "Good morning.\tGuten Morgen.\nEnglish\tDeutsch\nThank you.\tDanke.\n", 2),
        ("sorted.csv", "Good morning.,Guten Morgen.\nHello.,Hallo.\nsource,reference\nThank you.,Danke.\n", 3),
    ],
)
def test_sentences_above_a_header_are_not_taken_for_its_title(tmp_path, name, text, line):
    (tmp_path / name).write_text(text)
    with pytest.raises(SimgymError, match=f"{name}, line {line}: .*line 1"):
        load_corpus(tmp_path / name, lang="de")
