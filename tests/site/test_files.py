"""What the site writes, what it replaces, and what it leaves alone."""

import json
import random
import shutil
from dataclasses import replace

import pytest

from simgym import Action, Episode, Move, Sentence
from simgym.core.clock import Clock
from simgym.core.errors import SimgymError
from simgym.core.trace_file import dumps
from simgym.envs.rendering import timelines
from simgym.evaluation.site import folder, write_site
from simgym.evaluation.site.episodes import pack_episode


def contents(out):
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*") if path.is_file()}


@pytest.fixture
def bare(board):
    """With no figure to draw."""
    return replace(board, groups=())


@pytest.mark.parametrize(("lang", "texts"), [("de", ["ja", ", und so", ".", "Häuser 12"]), ("zh", ["好", "，用 GPU"])])
def test_packed_episodes_agree_with_the_rulebook(lang, texts):
    sentence = Sentence.from_text("We um built a small network last year, and it works.", lang=lang)
    for seed in range(40):
        chance = random.Random(seed)
        clock = Clock(chance.choice(["causal", "paper"]), chance.uniform(0.5, 2), chance.random() < 0.5)
        episode, backlogs, added = Episode(sentence, clock, chance.uniform(-2, 2)), [], []
        while not episode.done:
            action, before = chance.choice([*Action, Action.READ]), episode.trace.translation
            text = "" if action in (Action.READ, Action.DROP) else chance.choice(texts)
            episode.apply(Move(action, text), compute_s=chance.random() / 5)
            backlogs.append(episode.view.backlog_s * 1000)
            added.append(episode.trace.translation[len(before) :].strip())
        packed = pack_episode(json.loads(dumps(episode.trace)))
        assert [move[4] for move in packed["moves"]] == pytest.approx(backlogs, abs=0.51)
        spoken = timelines(episode.trace)[1]
        ends = [onset + duration for onset, duration in zip(packed["onsets"], packed["durations"], strict=True)]
        assert ends == pytest.approx([unit.end_s * 1000 for unit in spoken], abs=1.01)
        units, space = iter(packed["units"].split()), "" if lang == "zh" else " "
        spelt = [space.join(next(units) for _ in range(move[3])) for move in packed["moves"]]
        assert [move[5].get("text", text) for move, text in zip(packed["moves"], spelt, strict=True)] == added


def test_a_site_without_episodes_replaces_the_old_one_and_holds_no_text(board, site, tmp_path):
    def unread():
        raise AssertionError("The traces were read.")

    shutil.copytree(site, out := tmp_path / "site")
    theirs = {"CNAME": b"mine", "data/notes.js": b"mine", "tables/own.csv": b"mine"}
    for path, content in theirs.items():
        (out / path).write_bytes(content)
    words = (b"tomatoes", b"Tomaten", b"machten", b"garden", json.dumps("菜园").strip('"').encode())
    assert all(word in b"".join(contents(out).values()) for word in words)

    group = board.groups[0]
    entries = tuple(replace(entry, traces=unread, trace_lines=unread) for entry in group.entries)
    write_site(replace(board, groups=(replace(group, entries=entries),)), out, episodes=False)
    now = contents(out)
    assert not any(word in content for word in words for content in now.values())
    assert not [path for path in now if "zh-" in path] and not (out / "data/episodes").exists()
    assert theirs.items() <= now.items() and "figures/de-curves.pdf" in now


@pytest.mark.parametrize("path", ["index.html", "assets/main.js", "tables/paper.csv", "site-files.txt"])
def test_somebody_elses_file_is_not_replaced(bare, tmp_path, path):
    (tmp_path / path).parent.mkdir(exist_ok=True)
    (tmp_path / path).write_text("mine")
    with pytest.raises(SimgymError, match=f"{path} is not"):
        write_site(bare, tmp_path)
    assert contents(tmp_path) == {path: b"mine"}


@pytest.mark.parametrize("line", ["../outside.txt", "data/../../outside.txt", "{outside}", "figures/outside.txt"])
def test_an_edited_list_deletes_nothing_outside_the_site(bare, tmp_path, line):
    write_site(bare, out := tmp_path / "site")
    (outside := tmp_path / "outside.txt").write_text("mine")
    (out / "figures").symlink_to(tmp_path)
    with (out / "site-files.txt").open("a") as listed:
        listed.write(line.format(outside=outside))
    with pytest.raises(SimgymError, match=r"not a file of a site|is a link"):
        write_site(bare, out)
    assert outside.exists()


def test_an_id_cannot_leave_the_folder(bare, tmp_path):
    with pytest.raises(SimgymError, match="an id may hold only"):
        write_site(replace(bare, published=(replace(bare.published[0], id="../../x"),)), tmp_path / "site")
    assert not contents(tmp_path)


def test_writing_again_after_a_crash_clears_up(bare, tmp_path, monkeypatch):
    write = folder.write_atomically

    def failing(path, content):
        if path.name == "board.js":
            raise SimgymError("No space left on device.")
        write(path, content)

    with monkeypatch.context() as patch, pytest.raises(SimgymError, match="No space"):
        patch.setattr(folder, "write_atomically", failing)
        write_site(bare, tmp_path)
    assert (tmp_path / "tables/paper.csv").exists()
    write_site(replace(bare, published=()), tmp_path)
    assert (tmp_path / "index.html").exists() and not (tmp_path / "tables").exists()
