import json
import pickle
import shutil
import warnings
from dataclasses import replace
from functools import partial

import pytest

from simgym.core.clock import SENTENCE_GAP_S
from simgym.core.errors import SimgymError
from simgym.core.limits import FILE_BYTES
from simgym.core.sentence import CONTEXT_SENTENCES, Sentence
from simgym.core.trace_file import read_traces
from simgym.data import fingerprint, load_corpus
from simgym.runtime.settings import read_toml


def write(folder, **files):
    for ending, text in files.items():
        (folder / f"dev.{ending.replace('segments', 'segments.tsv')}").write_text(text, "utf-8")
    return folder / "dev"


def from_rows(folder, *rows, **options):
    (folder / "a.jsonl").write_text("\n".join(json.dumps({"source": "We go home.", **row}) for row in rows))
    return load_corpus(folder / "a.jsonl", **{"lang": "de", **options})


def test_the_sample_is_split_by_talk():
    train, test, whole = (load_corpus(name, lang="de") for name in ("sample", "sample:test", "sample:all"))
    assert len(whole) == len(train) + len(test) >= 300
    assert not {sentence.talk for sentence in train} & {sentence.talk for sentence in test}
    assert [sentence.index for sentence in whole] == list(range(len(whole)))
    assert train.fingerprint == load_corpus("sample:train", lang="DE").fingerprint != test.fingerprint
    assert (train.source_lang, train.lang, train.timing, train.has_references) == ("en", "de", "estimated", True)


def test_a_chinese_source_is_segmented():
    (sentence,) = load_corpus("sample", lang="de", source_lang="zh", limit=1)
    assert sentence.source == load_corpus("sample", lang="zh")[0].reference
    assert 1 < len(sentence.words) < len(sentence.source)


def test_context_and_offsets_stay_within_a_talk():
    corpus = load_corpus("sample", lang="de")
    assert corpus[7].context == tuple(sentence.source for sentence in corpus[7 - CONTEXT_SENTENCES : 7])
    assert corpus[7].offset_s == pytest.approx(corpus[6].offset_s + corpus[6].word_ends[-1] + SENTENCE_GAP_S)
    second_talk = next(sentence for sentence in corpus if sentence.talk != corpus[0].talk)
    assert (second_talk.context, second_talk.offset_s) == ((), 0)


def test_without_talks_or_references(tmp_path):
    corpus = from_rows(tmp_path, {"id": "a1"}, {"id": "a2"})
    assert (corpus.has_references, corpus[1].context, corpus[1].offset_s) == (False, (), 0)


@pytest.mark.parametrize(
    "cell", ["0.5 1 1.5", "[0.5, 1.0, 1.5]", "0.5,1,1.5", "0,5 1 1,5", "0,5; 1; 1,5", [0.5, 1, 1.5]]
)
def test_word_ends(tmp_path, cell):
    corpus = from_rows(tmp_path, {"word_ends": cell, "word_starts_ms": [100, 600, 1000]})
    assert (corpus.timing, corpus[0].word_ends, corpus[0].word_starts) == ("words", (0.5, 1, 1.5), (0.1, 0.6, 1))


@pytest.mark.parametrize(
    "times",
    [
        {"offset_s": 1204.5, "duration_s": 2.5},
        {"Offset (s)": "1.204,5", "Duration": "2,5"},
        {"start_ms": 1204500, "end_ms": 1207000},
        {"Start time": 1204.5, "End time": 1207},
    ],
)
def test_words_are_spread_over_a_duration(tmp_path, times):
    corpus = from_rows(tmp_path, times)
    assert (corpus.timing, corpus[0].offset_s, corpus[0].word_ends[-1]) == ("durations", 1204.5, 2.5)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("word_end", "word_ends"),
        ("Word end (ms)", "word_ends_ms"),
        ("tlak", "talk"),
        ("talks", "talk"),
        ("duratoin", "duration"),
        ("ofset_s", "offset_s"),
        ("refarence", "reference"),
    ],
)
def test_a_misspelt_name_is_not_ignored(tmp_path, typed, meant):
    with pytest.raises(SimgymError, match=f"line 2: .* Did you mean '{meant}'"):
        from_rows(tmp_path, {}, {typed: 1})


def test_names_that_only_resemble_known_ones_are_ignored(tmp_path):
    others = dict.fromkeys(("task", "task_id", "stats", "tag", "link", "talk_title", "source_url", "talks"), 1)
    assert from_rows(tmp_path, {"talk": "a", **others}).fingerprint == from_rows(tmp_path, {"talk": "a"}).fingerprint


def test_partly_timed_corpora_say_so(tmp_path):
    assert from_rows(tmp_path, {"duration_s": 2}, {}).timing == "mixed"


def test_timed_chinese_keeps_its_own_segmentation(tmp_path):
    corpus = from_rows(tmp_path, {"source": "我们回 家了", "word_ends": [1, 2]}, source_lang="zh")
    assert corpus[0].words == ("我们回", "家了")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"word_ends": [0.5, 0.4, 1]}], "line 1: word end times run backwards at 'go'"),
        ([{"word_ends": [0.5, 1]}], "2 word end times for 3 words"),
        ([{"word_ends": [500, 1000, 1500]}], "milliseconds"),
        ([{"word_ends": [61.5, 62, 62.5]}], "not of the talk"),
        ([{"word_starts": [0, 1, 2]}], "needs 'word_ends'"),
        ([{"word_ends": [1, 2, 9], "duration_s": 3}], "the duration is 3 s"),
        ([{"duration_s": 1500}], "milliseconds"),
        ([{"duration_s": 0.025}], "on average"),
        ([{"duration_s": 0}], "above 0"),
        ([{"duration_s": "n/a"}], "plain numbers"),
        ([{"offset_s": float("nan")}], "plain numbers"),
        ([{"talk": 1, "offset_s": 5}, {"talk": 1, "offset_s": 2}], "line 2: offsets run backwards"),
        ([{"talk": 1, "offset_s": 0}, {"talk": 1, "offset_s": 2400}], "line 2: .*milliseconds"),
        ([{"talk": 1}, {}], "line 2: the talk is missing"),
        ([{"talk": 1}, {"talk": 1, "offset_s": 9}], "line 1: the offset is missing"),
        ([{"duration_ms": "950"}, {"duration_ms": "2,500"}], "line 2: '2,500' .* thousands"),
    ],
)
def test_bad_times(tmp_path, rows, message):
    with pytest.raises(SimgymError, match=message):
        from_rows(tmp_path, *rows)


TEXTS = {"en": "We go.\nIt is late.\n", "de": "Wir gehen.\nEs ist spät.\n"}


def test_a_prefix_with_talks_and_segments(tmp_path):
    segments = "line\toffset_s\tduration_s\n0\t2.5\t1\n1\t4\t2\n"
    prefix = write(tmp_path, en=TEXTS["en"], de_DE=TEXTS["de"], talk="a\na\n", segments=segments)
    second = load_corpus(prefix, lang="de")[1]
    assert (second.reference, second.context, second.offset_s, second.word_ends[-1]) == (
        "Es ist spät.",
        ("We go.",),
        4,
        2,
    )
    assert load_corpus(f"{prefix}.en", lang="de")[1] == second


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"de": "Wir gehen.\n"}, "dev.en has 2 lines, but .*dev.de has 1"),
        ({"talk": "a\n"}, "dev.talk has 1"),
        ({"talk.txt": "a\n"}, "dev.talk.txt has 1"),
        ({"talks": "a\na\n"}, "dev.talks would not be read. Rename it dev.talk"),
        ({"segment.tsv": "duration_s\n1\n1\n"}, "Rename it dev.segments.tsv"),
        ({"en": "We go.\n\nIt is late.\n", "de": "\nWir gehen.\nEs ist spät.\n"}, "dev.de, line 1: the line is blank"),
        ({"en": "", "de": "\n"}, "is empty"),
        ({"segments": "offset_s\tduration_s\n0\t1\n"}, "1 rows for 2 sentences"),
        ({"segments": "line\tduration_s\n1\t1\n0\t1\n"}, "line 3: 'line' must count upwards"),
        ({"segments": "talk\tduration_s\na\t1\nb\t1\n", "talk": "a\na\n"}, "line 3: the talk is 'b'"),
    ],
)
def test_parallel_files_never_slip(tmp_path, files, message):
    with pytest.raises(SimgymError, match=message):
        load_corpus(write(tmp_path, **TEXTS | files), lang="de", limit=1)


@pytest.mark.parametrize("lang", ["de", "zh"])
def test_files_of_equal_length_that_are_out_of_step_warn(tmp_path, lang):
    sample = load_corpus("sample", lang=lang)
    sources, references = [sentence.source for sentence in sample], [sentence.reference for sentence in sample]
    with warnings.catch_warnings(action="error"):
        load_corpus(write(tmp_path, **{"en": "\n".join(sources), lang: "\n".join(references)}), lang=lang)
    references.append(references.pop(100))
    with pytest.warns(UserWarning, match=r"dev.en, line 1[01]\d: .* 1 above its source"):
        load_corpus(write(tmp_path, **{lang: "\n".join(references)}), lang=lang)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"source": "go " * 2001}, "line 2: the source has 2,001 words, and the limit is 2,000"),
        ({"source": "o" * 50_001}, "line 2: the source has 50,001 characters, and the limit is 50,000"),
        ({"reference": "o" * 50_001}, "line 2: the reference has 50,001 characters"),
        ({"notes": "o" * 20_000_000}, "line 2: the line has 20,000,0.. characters, and the limit is 20,000,000"),
    ],
)
def test_limits_on_a_sentence_and_a_line(tmp_path, row, message):
    longest = {"source": "go " * 2000, "reference": "o" * 50_000}
    assert len(from_rows(tmp_path, longest)[0].words) == 2000
    with pytest.raises(SimgymError, match=message):
        from_rows(tmp_path, longest, {"reference": "Ja.", **row})


@pytest.mark.parametrize("read", [partial(load_corpus, lang="de"), read_traces, read_toml])
def test_a_huge_file_is_refused(tmp_path, read):
    with (tmp_path / "a.jsonl").open("wb") as sparse:
        sparse.truncate(FILE_BYTES + 1)
    with pytest.raises(SimgymError, match=r"a\.jsonl is larger than the limit of 1(,000)? MB"):
        read(tmp_path / "a.jsonl")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("sampel", {}, "Did you mean 'sample'"),
        ("sample:dev", {}, "sample:test"),
        ("sample", {"lang": "fr"}, "not in 'fr'"),
        ("sample", {"lang": "klingonese"}, "Unknown language"),
        ("sample", {"lang": "en"}, "both 'en'"),
        ("sample", {"limit": 0}, "limit"),
        ("dev", {"lang": "zh"}, "There is no dev.zh.*dev.de, dev.en"),
        ("nowhere/a.csv", {}, "There is no file"),
        (".", {}, "is a folder"),
        ([], {}, "is empty"),
        (["We go."], {}, "Sentence.from_text"),
        ([Sentence.from_text("We go.", lang="zh")], {}, "en→zh"),
    ],
)
def test_bad_requests(tmp_path, monkeypatch, data, options, message):
    monkeypatch.chdir(write(tmp_path, **TEXTS).parent)
    with pytest.raises(SimgymError, match=message):
        load_corpus(data, **{"lang": "de", **options})


def test_ready_sentences_are_numbered_anew():
    sample = load_corpus("sample", lang="de")
    corpus = load_corpus(sample[5:9], lang="de", limit=2)
    assert list(corpus) == [replace(sample[5], index=0), replace(sample[6], index=1)]
    assert corpus.fingerprint == fingerprint(sample[5:7])
    assert load_corpus(sample, lang="de", limit=3) == load_corpus("sample", lang="de", limit=3)
    assert pickle.loads(pickle.dumps(sample)) == sample


def test_the_fingerprint_covers_all_that_a_score_depends_on():
    sentence = Sentence(("We", "go."), (1.0, 2.0), "Wir gehen.", "en", "de")
    changes = {"words": ("I", "go."), "word_ends": (1.0, 2.5), "word_starts": (0.0, 1.0), "reference": "Los."}
    changes |= {"talk": "a", "context": ("Yes.",), "offset_s": 1.0}
    prints = {fingerprint([replace(sentence, **{name: value})]) for name, value in changes.items()}
    assert len(prints | {fingerprint([sentence])}) == len(changes) + 1
    assert fingerprint([replace(sentence, word_ends=(1, 2))]) == fingerprint([sentence])


def test_acl6060_says_which_files_it_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMGYM_HOME", str(tmp_path))
    with pytest.raises(SimgymError) as error:
        load_corpus("acl6060:dev", lang="zh")
    assert f"dev.en, dev.zh, dev.talk in {tmp_path / 'corpora' / 'acl6060'}" in str(error.value)


def test_acl6060(tmp_path, monkeypatch, public_data):
    monkeypatch.setenv("SIMGYM_HOME", str(tmp_path))
    shutil.copytree(public_data / "acl6060", tmp_path / "corpora" / "acl6060")
    dev = load_corpus("acl6060:dev", lang="de")
    assert (len(dev), dev.timing, dev[1].offset_s, dev[1].word_ends[-1]) == (468, "durations", 15.003, 9.675)
    assert len(load_corpus("acl6060:eval", lang="zh")) == 416
