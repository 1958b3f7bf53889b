"""What each action does to the text and to the time, on t5-small."""

from simgym import Action, Episode, Sentence
from simgym.envs.turns import Turns
from simgym.metrics import lag_s


def play(translator, text, action=None, after=None, context=()):
    """Hear the words up to `after`, take `action`, hear the rest and write it."""
    episode = Episode(Sentence.from_text(text, lang="de", context=context))
    while not episode.done:
        view = episode.view
        due = action is not None and view.words[-1] == after and view.last_action is Action.READ
        chosen = action if due else Action.WRITE if view.source_ended else Action.READ
        [(move, asked)] = Turns([view], translator).moves([chosen])
        assert episode.apply(move, asked=asked).asked is None
    assert action is None or episode.trace.action_counts[action.name] == 1
    return episode


def lag(episode):
    return lag_s(episode.sentence.word_ends, episode.trace.onsets)


def test_drop_keeps_a_filler_out(translator):
    text = "We trained the um model on new data."
    plain, dropped = play(translator, text), play(translator, text, Action.DROP, "um")
    assert "um" in plain.trace.units and "um" not in dropped.trace.units
    assert dropped.trace.translation == play(translator, text.replace(" um", "")).trace.translation


def test_drop_leaves_only_the_correction_and_finishes_sooner(translator):
    text = "We met on Monday, sorry, on Tuesday in the park."
    plain, dropped = play(translator, text), play(translator, text, Action.DROP, "Tuesday")
    assert "Montag" in plain.trace.translation
    assert "Montag" not in dropped.trace.translation and "Dienstag" in dropped.trace.translation
    assert dropped.busy_until_s < plain.busy_until_s - 1


def test_a_cut_makes_two_sentences_and_starts_sooner(translator):
    text = "We built a new model last year, and it works very well."
    plain, cut = play(translator, text), play(translator, text, Action.SENTENCE_CUT, "year,")
    assert "gebaut, und es" in plain.trace.translation
    assert "gebaut. Und es" in cut.trace.translation
    assert cut.trace.onsets[0] == cut.sentence.word_ends[6]
    assert lag(cut) < lag(plain) - 1


def test_a_summary_is_shorter_than_a_cut_and_does_not_end_the_sentence(translator):
    text = "We basically did this in order to save time, and it worked."
    cut = play(translator, text, Action.SENTENCE_CUT, "time,")
    summary = play(translator, text, Action.PARTIAL_SUMMARIZATION, "time,")
    assert "im Grunde" in cut.trace.translation and "im Grunde" not in summary.trace.translation
    assert "um Zeit zu sparen, und es" in summary.trace.translation
    assert summary.trace.onsets[0] == cut.trace.onsets[0]
    assert summary.busy_until_s < cut.busy_until_s - 0.3
    assert not any(step.move.note for step in summary.trace.steps)


def test_a_summary_keeps_the_speakers_own_full_stop(translator):
    trace = play(translator, "The dog sleeps. The cat eats.", Action.PARTIAL_SUMMARIZATION, "sleeps.").trace
    assert ". Die Katze" in trace.translation


def test_a_summary_that_cannot_be_shorter_says_so(translator):
    trace = play(translator, "Three dogs sleep here.", Action.PARTIAL_SUMMARIZATION, "dogs").trace
    assert (trace.steps[1].move.text, trace.steps[1].move.note) == ("Drei Hunde", "plain")


def test_a_summary_never_loses_a_number_a_negation_or_most_of_the_text(translator, monkeypatch):
    text, faithful = "We did not find 42 errors, and we stopped.", "Wir fanden nicht 42 Fehler"
    offers = (faithful, "Wir fanden 42 Fehler", "Wir fanden nicht Fehler", "nicht 42")
    monkeypatch.setattr(translator, "shorten", lambda states: [offers] * len(states))
    assert play(translator, text, Action.PARTIAL_SUMMARIZATION, "errors,").trace.steps[5].move.text == f"{faithful},"


def test_a_summary_does_not_reword_everything_to_save_little(translator, monkeypatch):
    plain, trimmed, reworded = "Das ist ein ziemlich großes Haus.", "Das ist ein großes Haus.", "Welch mächtige Villa!"
    monkeypatch.setattr(translator, "complete", lambda states: [plain] * len(states))
    for offers, committed in [((reworded, trimmed), trimmed), (("Es gibt da eine riesige Villa.",), plain)]:
        monkeypatch.setattr(translator, "shorten", lambda states, offers=offers: [offers] * len(states))
        episode = play(translator, "That is a rather big house.", Action.PARTIAL_SUMMARIZATION, "house.")
        assert episode.trace.translation == committed


def test_a_pronoun_replaces_a_repeated_phrase_and_finishes_sooner(translator):
    text, context = "The neural network needs a lot of data.", ["We built a neural network."]
    plain = play(translator, text, context=context)
    short = play(translator, text, Action.PRONOMINALIZATION, "needs", context)
    assert "Netz" in plain.trace.translation
    assert short.trace.units[0] == "Es" and "Netz" not in short.trace.translation
    assert short.busy_until_s < plain.busy_until_s - 0.5


def test_nothing_is_made_up_for_a_source_that_was_dropped(translator):
    assert play(translator, "Um.", Action.DROP, "Um.").trace.translation == ""
