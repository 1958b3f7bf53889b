import copy
import pickle
import shutil
import warnings
from pathlib import Path

import pytest
import torch
from comet_checkpoints import WIDTH, build, sample_rows

from simgym.core.errors import SimgymError
from simgym.metrics import Scorer, load_scorer
from simgym.metrics.comet.network import Network
from simgym.metrics.comet.scorer import Comet

ROWS = sample_rows()[:12]
SOURCES, REFERENCES = [row["en"] for row in ROWS], [row["de"] for row in ROWS]
HYPOTHESES = [" ".join(text.split()[: 1 + at]) for at, text in enumerate(REFERENCES)]


def score(scorer):
    return scorer(SOURCES, HYPOTHESES, REFERENCES)


def load(folder, **options):
    return Comet(str(folder), cache=False, **options)


@pytest.fixture
def embedded(monkeypatch):
    """How many texts each call of the encoder was given."""
    counts, embed = [], Network.embed
    monkeypatch.setattr(Network, "embed", lambda self, rows, pad: counts.append(len(rows)) or embed(self, rows, pad))
    return counts


@pytest.mark.parametrize("asked", ["comet", "cometinho", "comet-kiwi"])
@pytest.mark.parametrize(("kind", "name"), [("da", "comet"), ("kiwi", "comet-kiwi"), ("qe", "comet-qe")])
def test_the_checkpoint_decides_the_name(tmp_path, asked, kind, name):
    scorer = load_scorer(f"{asked}:model={build(tmp_path / 'mine', kind)}", lang="de")
    assert isinstance(scorer, Scorer)
    assert (scorer.name, scorer.needs_reference) == (name, kind == "da")
    assert scorer.signature.startswith(f"{name}:model=mine@")


@pytest.mark.parametrize("kind", ["da", "kiwi", "qe"])
def test_a_score_does_not_depend_on_its_batch(tmp_path, kind):
    together, alone = load(build(tmp_path, kind)), load(tmp_path)
    singly = [alone([s], [h], [r])[0] for s, h, r in zip(SOURCES, HYPOTHESES, REFERENCES, strict=True)]
    assert score(together) == pytest.approx(singly, abs=1e-5)
    assert together([], [], []) == []


@pytest.mark.parametrize("kind", ["kiwi", "qe"])
def test_reference_free_models_ignore_the_reference(tmp_path, kind):
    scorer = load_scorer(f"comet-kiwi:model={build(tmp_path, kind)}", lang="de", cache=False)
    assert scorer(SOURCES, HYPOTHESES, [""] * len(SOURCES)) == score(load(tmp_path))


def test_sources_and_references_are_encoded_once(tmp_path, embedded):
    scorer = load(build(tmp_path))
    scorer(SOURCES[:3], ["a", "b", "c"], REFERENCES[:3])
    again = scorer(SOURCES[:3], ["d", "d", "e"], REFERENCES[:3])
    assert embedded == [9, 2]
    assert again == pytest.approx(load(tmp_path)(SOURCES[:3], ["d", "d", "e"], REFERENCES[:3]), abs=1e-5)


def test_kept_vectors_are_bounded(tmp_path, embedded):
    scorer = load(build(tmp_path), kept_vectors=4)
    assert score(scorer) == pytest.approx(score(load(tmp_path)), abs=1e-6)
    scorer(SOURCES, ["new"] * 12, REFERENCES)
    assert embedded[-1] == 1 + 24 - 4


def test_scores_come_from_the_disk_until_the_weights_change(tmp_path, embedded):
    first = Comet(str(build(tmp_path / "model", seed=11)))
    scores = score(first)
    assert score(Comet(str(tmp_path / "model"))) == scores
    assert len(embedded) == 1
    shutil.rmtree(tmp_path / "model")
    retrained = Comet(str(build(tmp_path / "model", seed=12)))
    assert retrained.signature != first.signature
    assert score(retrained) != pytest.approx(scores, abs=1e-3)


def test_the_signature_pins_an_encoder_outside_the_folder(tmp_path):
    config = build(tmp_path / "other") / "encoder/config.json"
    folder = build(tmp_path / "model", settings={"pretrained_model": str(config.parent)})
    before = load(folder).signature
    config.write_text(config.read_text().replace('"gelu"', '"relu"'))
    assert load(folder).signature != before


def test_a_copy_scores_alike(tmp_path):
    scorer = load(build(tmp_path))
    assert score(pickle.loads(pickle.dumps(scorer))) == score(copy.deepcopy(scorer)) == score(scorer)


def test_over_long_text_is_cut_with_a_warning(tmp_path):
    scorer = load(build(tmp_path))
    with warnings.catch_warnings(action="error"):
        fits = scorer(["Yes."], ["und " * 508], ["Ja."])
    with pytest.warns(UserWarning, match="first 510 tokens"):
        assert scorer(["Yes."], ["und " * 508 + "Haus"], ["Ja."]) == pytest.approx(fits, abs=1e-6)


@pytest.mark.parametrize(("kind", "length"), [("da", 509), ("kiwi", 300)])
def test_a_remembered_score_of_cut_text_warns_too(tmp_path, embedded, kind, length):
    first, later = Comet(str(build(tmp_path, kind))), Comet(str(tmp_path))
    for scorer in (first, first, later):
        with pytest.warns(UserWarning, match="reads only the first"):
            scorer(["und " * length], ["und " * 300], ["Ja."])
    assert len(embedded) == 1


def test_a_kept_vector_of_cut_text_warns_too(tmp_path):
    scorer = load(build(tmp_path))
    for hypothesis in ("Ja.", "Nein."):
        with pytest.warns(UserWarning, match="first 510 tokens"):
            scorer(["Yes."], [hypothesis], ["und " * 509])


def test_a_pair_that_is_too_long_only_together_warns(tmp_path):
    with pytest.warns(UserWarning, match="first 512 tokens"):
        load(build(tmp_path, "kiwi"))(["und " * 300], ["und " * 300], [""])


def test_the_checkpoints_settings_count_and_an_edited_yaml_warns(tmp_path):
    with pytest.warns(UserWarning, match="says pool: max, but its checkpoint says avg"):
        edited = load(build(tmp_path / "edited", hparams={"pool": "max"}))
    assert score(edited) == score(load(build(tmp_path / "plain")))


def test_one_of_several_checkpoints_is_chosen_by_its_path(tmp_path):
    folder = build(tmp_path / "run")
    other = build(tmp_path / "other", seed=1, settings={"pretrained_model": str(folder / "encoder")})
    expected = score(load(folder)), score(load(other))
    first = (folder / "checkpoints/model.ckpt").rename(folder / "checkpoints/epoch=0.ckpt")
    assert score(load(folder)) == expected[0]
    second = shutil.copy(other / "checkpoints/model.ckpt", folder / "checkpoints/epoch=1.ckpt")
    with pytest.raises(SimgymError, match="several checkpoints"):
        load(folder)
    scorers = [load_scorer(f"comet:model={path}", lang="de") for path in (first, second)]
    assert tuple(map(score, scorers)) == expected


@pytest.mark.parametrize(
    ("kind", "fault", "message"),
    [
        ("da", {"without": ["estimator."]}, "lacks 6 weights, such as estimator.ff.0.weight"),
        ("kiwi", {"without": ["estimator."]}, "lacks 6 weights"),
        ("da", {"without": ["layerwise_attention.gamma"]}, "layerwise_attention.gamma"),
        ("da", {"without": ["encoder.model.encoder.layer.2."]}, "encoder.layer.2"),
        ("da", {"weights": {"estimator.ff.9.weight": torch.ones(1, 1)}}, "estimator.ff.9.weight"),
        ("da", {"weights": {"estimator.ff.0.weight": torch.ones(32, 4 * WIDTH)}}, "has the shape"),
        ("xcomet", {}, "xcomet_metric"),
        ("kiwi", {"settings": {"input_segments": ["mt", "src", "ref"]}}, "input_segments"),
        ("kiwi", {"settings": {"word_level_training": True}}, "word_level_training"),
        ("da", {"settings": {"encoder_model": "XLM-RoBERTa-XL"}}, "XLM-RoBERTa-XL"),
        ("da", {"settings": {"layer_transformation": "entmax"}}, "entmax"),
        ("da", {"settings": {"pool": "sum"}, "hparams": {"pool": "avg"}}, "pool: sum"),
        ("da", {"settings": {"layer": -1}}, "layer: -1"),
        ("da", {"settings": {"use_adapters": True}}, "unknown setting 'use_adapters'"),
    ],
)
def test_an_incomplete_or_unknown_model_is_refused(tmp_path, kind, fault, message):
    with pytest.raises(SimgymError, match=message) as refusal:
        load(build(tmp_path, kind, **fault))
    assert f"comet-worker:model={tmp_path}" in str(refusal.value)


@pytest.mark.parametrize("kind", ["da", "qe"], ids=["zip", "before torch 1.6"])
def test_pickled_code_is_not_executed(tmp_path, kind):
    marker = tmp_path / "ran"

    class Program:
        def __reduce__(self):
            return exec, (f"open({str(marker)!r}, 'w').close()",)

    pickle.loads(pickle.dumps(Program()))
    marker.unlink()
    loaded = load(build(tmp_path / "with", kind, extras={"loops": Program()}))
    assert not marker.exists()
    assert score(loaded) == score(load(build(tmp_path / "without", kind)))


def _torchscript(path):
    with warnings.catch_warnings(action="ignore"):
        torch.jit.trace(torch.nn.Tanh(), torch.ones(1)).save(str(path))


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("checkpoints/model.ckpt", Path.unlink, "has no checkpoints/model.ckpt"),
        ("checkpoints/model.ckpt", lambda path: path.write_text("oid sha256:0\nsize 9\n"), "Git LFS"),
        ("checkpoints/model.ckpt", lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged or incomplete"),
        ("checkpoints/model.ckpt", lambda path: torch.save({"weight": torch.ones(1)}, path), "holds no state_dict"),
        ("checkpoints/model.ckpt", _torchscript, "not a checkpoint"),
        ("hparams.yaml", Path.unlink, "has no hparams.yaml"),
        ("hparams.yaml", lambda path: path.write_text("pool: avg\n"), "no class_identifier"),
        ("hparams.yaml", lambda path: path.write_text("a: 1\nb: !!python/name:len\n"), "hparams.yaml, line 2"),
        ("encoder/tokenizer.json", Path.unlink, "has no tokenizer.json"),
        ("encoder", shutil.rmtree, "there is no folder"),
    ],
)
def test_a_damaged_folder_says_what_is_wrong(tmp_path, file, damage, message):
    damage(build(tmp_path) / file)
    with pytest.raises(SimgymError, match=message):
        load(tmp_path)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(SimgymError, match=r"absent.*no such folder"):
        load(tmp_path / "absent")
