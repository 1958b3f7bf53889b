"""`simgym play`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from simgym.cli import options
from simgym.cli.sentence import chosen_sentence
from simgym.core.actions import Action
from simgym.core.text import join_source

if TYPE_CHECKING:
    from simgym.envs.turns import Turns

_KEYS = dict(zip("rwcdsp", Action, strict=True))


def play(
    data: options.Data = "sample",
    lang: options.Lang = "de",
    index: Annotated[int, Option(min=0, help="The sentence to play, from 0.")] = 0,
    text: Annotated[str | None, Option(help="Play this sentence instead of one from the data.")] = None,
    policy: Annotated[str | None, Option(help="Watch this policy instead of playing.")] = None,
    picture: Annotated[Path | None, Option(help="Save the two timelines as a PNG.")] = None,
    source_lang: options.SourceLang = "en",
    preset: options.PresetName = "lite",
    translator: options.Translator = None,
    clock: options.ClockSpec = "causal",
    device: options.Device = "auto",
    no_cache: options.NoCache = False,
) -> None:
    """Interpret a sentence by keyboard: you choose the actions, and the translator writes."""
    from simgym.envs.rendering import as_text, save_picture
    from simgym.envs.rollout import run_policy
    from simgym.metrics import al_sec, lag_s, load_scorer, score_traces
    from simgym.policies import load_policy
    from simgym.runtime.clocks import load_clock
    from simgym.translators import load_translator

    sentence = chosen_sentence(data, index, text, lang=lang, source_lang=source_lang)
    player, timing = load_policy(policy or _keyboard), load_clock(clock)
    model = load_translator(
        translator, lang=lang, source_lang=source_lang, preset=preset, device=device, cache=not no_cache
    )
    [trace] = run_policy(player, [sentence], model, clock=timing)

    print(f"\n{as_text(trace)}\n\nsource:      {sentence.source}\ntranslation: {trace.translation}")
    scores = (
        f"lag_s {lag_s(sentence.word_ends, trace.onsets):.2f}, al_sec {al_sec(sentence.word_ends, trace.onsets):.2f}"
    )
    if sentence.reference:
        print(f"reference:   {sentence.reference}")
        scores = f"chrF {score_traces(load_scorer('chrf', lang=lang), [trace])[0]:.1f}, {scores}"
    print(scores)
    if picture:
        save_picture(trace, picture)


def _keyboard(turns: "Turns") -> list[Action]:
    [view], [proposed], [mask] = turns.views, turns.proposals, turns.masks()

    def words(span: tuple[int, int] | None) -> str:
        return join_source(view.words[slice(*span)], view.source_lang) if span else ""

    hints = {
        Action.WRITE: " the rest" if view.source_ended else f" '{turns.guesses()[0].text}'",
        Action.DROP: f" '{words(proposed.drop)}'",
        Action.PRONOMINALIZATION: f" '{words(proposed.pronoun)}' as '{proposed.replacement}'",
    }
    offered = {key: action for key, action in _KEYS.items() if mask[action]}
    print(f"\n[{view.now_s:.1f} s] heard: {words((0, len(view.words)))}{' (end)' if view.source_ended else ''}")
    print(f"        said:  {view.output}" + (f"  ({view.backlog_s:.1f} s still to speak)" if view.backlog_s else ""))
    print("  ".join(f"{key}: {action.name}{hints.get(action, '')}" for key, action in offered.items()) + "  q: quit")
    while True:
        try:
            # Enter alone takes the first offer.
            key = input("> ").strip().lower() or next(iter(offered))
        except EOFError:
            key = "q"
        if key == "q":
            raise SystemExit(0)
        if key in offered:
            return [offered[key]]
        print(f"Type one of {', '.join(offered)} or q, then Enter.")
