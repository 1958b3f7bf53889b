"""Each suite in benchmarks/suites, from its first step to its board, on stand-ins for the papers' models."""

import json
import tomllib
from pathlib import Path

import comet_checkpoints
import pytest
import tomli_w
from given_links import SameWords
from llm_checkpoints import qwen3
from mock_llm import mock_llm

ROOT = Path(__file__).parents[2]
SUITES = ROOT / "benchmarks" / "suites"
DEV = [
    {"en": "Bees fly.", "de": "Bienen fliegen.", "zh": "蜜蜂飞。", "vi": "Ong bay."},
    {"en": "Dogs run.", "de": "Hunde laufen.", "zh": "狗跑。", "vi": "Chó chạy."},
    {"en": "Cats sleep.", "de": "Katzen schlafen.", "zh": "猫睡觉。", "vi": "Mèo ngủ."},
]
TEST = [
    {"en": "Birds sing.", "de": "Vögel singen.", "zh": "鸟唱歌。", "vi": "Chim hót."},
    {"en": "Fish swim.", "de": "Fische schwimmen.", "zh": "鱼游泳。", "vi": "Cá bơi."},
]


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for name, rows in (("dev", DEV), ("test", TEST)):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for kind in ("da", "kiwi"):
        comet_checkpoints.build(folder / kind, kind)
    return folder


@pytest.fixture
def run(cli, parts, tmp_path, monkeypatch):
    for module in ("translators.reference", "training.llm.sft"):
        monkeypatch.setattr(f"simgym.{module}.load_aligner", lambda *_, **__: SameWords())
    # The board's own figures are slow to draw, and have their own tests.
    monkeypatch.setattr("simgym.evaluation.site.pictures", lambda _plot: ())

    def run(name, *arguments, comet=True):
        scorers = ["--quality", f"comet:model={parts / 'da'}", "--quality", f"comet-kiwi:model={parts / 'kiwi'}"]
        common = ["--out", tmp_path / "out", "--data", parts / "test.jsonl", "--device", "cpu", "--json"]
        done = cli("suite", SUITES / f"{name}.toml", *common, *scorers * comet, *arguments)
        assert done.code == 0, done.err
        runs = json.loads(done.out)["runs"]
        if comet:
            assert tomllib.loads((SUITES / f"{name}.toml").read_text())["quality"] == ["comet", "comet-kiwi"]
            assert all(one["scores"]["comet"] != one["scores"]["comet-kiwi"] for one in runs)
            assert "TER,COMET,COMET low,COMET high,COMET-KIWI" in next(tmp_path.glob("out/results/*.csv")).read_text()
        return runs

    return run


def smaller(recipe, folder, **changes):
    (file := folder / recipe).write_text(
        tomli_w.dumps(tomllib.loads((ROOT / "training" / recipe).read_text()) | changes)
    )
    return f"recipe={file}"


def writer(asked):
    """Only the salami technique gives the true reference."""
    text = " ".join(message["content"] for message in asked["messages"])
    lang, row = "zh" if "Chinese" in text else "de", next(row for row in DEV + TEST if row["en"] in text)
    return json.dumps({"translation": ("" if "salami" in text else {"zh": "那么", "de": "Also "}[lang]) + row[lang]})


def test_table_1_trains_and_prompts_on_each_kind_of_reference(run, parts, tmp_path):
    recipe = smaller("sft-paper.toml", tmp_path, precision="fp32", steps=1)
    with mock_llm(writer) as server:
        inputs = [f"dev={parts / 'dev.jsonl'}", f"writer={server.spec}", recipe, "shots=2"]
        given = [word for one in inputs for word in ("--set", one)]
        runs = run("action-space-table-1", "--languages", "en-de", "--model", qwen3(tmp_path / "qwen3"), *given)
    methods = ("TransLLaMA", "few-shot", "DICL, keywords", "DICL, embedding")
    kinds = ("Salami", "Action-adapted", "Original")
    assert [one["row"] for one in runs] == [f"{kind}: {method}" for kind in kinds for method in methods]
    assert {one["track"] for one in runs} == {"open"}
    taught = {path.parent.name: json.loads(path.read_text()) for path in tmp_path.glob("out/en-de/made/*/run.json")}
    taught = {name: stored["signature"]["data"] for name, stored in taught.items()}
    assert taught["sft-salami"] == taught["sft-original"] != taught["sft-adapted"]


def test_table_2_replays_what_the_writer_wrote_against_the_true_references(run):
    with mock_llm(writer) as server:
        runs = run("action-space-table-2", "--set", f"writer={server.spec}")
    assert len(server.seen) == 2 * 8 * len(TEST)
    assert [one["languages"] for one in runs] == ["en-zh"] * 9 + ["en-de"] * 9
    assert {one["row"] for one in runs if one["scores"]["ter"] == 0} == {"Salami only", "The reference"}
    assert {one["track"] for one in runs} == {"non-causal"}


def test_table_3_tells_the_model_its_statistics_from_dev(run, parts):
    def answer(asked):
        if "=>" in asked["messages"][0]["content"]:
            return "2. word => WRITE: 好\nTranslation: 好"
        return "WRITE: 好" if "[END]" in asked["messages"][-1]["content"] else "READ"

    with mock_llm(answer) as server:
        given = ["--set", f"dev={parts / 'dev.jsonl'}", "--model", server.spec]
        runs = run("action-space-table-3", "--languages", "en-zh", *given)
    assert [one["track"] for one in runs] == ["non-causal"] * 4 + ["open"] * 3
    informed = [json.dumps(asked) for asked in server.seen if "BLEU" in asked["messages"][0]["content"]]
    assert any("Birds" in text for text in informed)
    assert not any("Bees" in text for text in informed)


def test_psfuture_trains_both_models_and_draws_their_curves_together(run, parts, tmp_path):
    sizes = {"vocab_size": 60, "width": 16, "feed_width": 16, "layers": 1, "heads": 2}
    recipe = smaller("prefix-paper.toml", tmp_path, **sizes, steps=1, batches_per_step=1)
    inputs = [f"train={parts / 'dev.jsonl'}", recipe, "ks=1|2", "thresholds=0.2|0.02"]
    given = [word for one in inputs for word in ("--set", one)]
    runs = run("psfuture", "--languages", "de-en", *given, comet=False)
    rows = ["Multi-path wait-k", "PsFuture-W", "PsFuture-O"]
    assert [one["row"] for one in runs] == [row for row in rows for _ in range(2)]
    assert all(one["track"] == "fixed" and "bleu_lc" in one["scores"] for one in runs)
    signed = [json.loads(Path(one["folder"], "run.json").read_text())["signature"] for one in runs[::2]]
    assert [one["translator"].partition("@")[0] for one in signed] == ["multi-path", "multi-path", "prefix-to-full"]
    assert "max_reads=4" in signed[2]["policy"]
    assert (tmp_path / "out/results/de-en.pdf").read_bytes().startswith(b"%PDF")
