import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simgym.core.actions import Action, Move
from simgym.core.episode import READ, Episode
from simgym.core.sentence import Sentence
from simgym.core.text import join_source
from simgym.data import load_corpus
from simgym.translators.edits import Proposals, propose


def start(text, lang="en", context=()):
    return Episode(Sentence.from_text(text, lang="fr", source_lang=lang, context=context))


def heard_out(text, **options):
    episode = start(text, **options)
    while not episode.view.source_ended:
        episode.apply(READ)
    return episode


def edited(episode, *, drops=True, pronouns=False):
    """The working source after taking every proposal as the words arrive, and the kinds of the drops."""
    kinds = []
    while True:
        proposals = propose(episode.view)
        if drops and proposals.drop:
            kinds.append(proposals.drop_kind)
            move = Move(Action.DROP, span=proposals.drop)
        elif pronouns and proposals.pronoun:
            move = Move(Action.PRONOMINALIZATION, span=proposals.pronoun, replacement=proposals.replacement)
        elif episode.view.source_ended:
            return join_source(episode.view.working, episode.view.source_lang), kinds
        else:
            move = READ
        assert episode.apply(move).asked is None


@pytest.mark.parametrize(
    ("lang", "source", "fluent", "kinds"),
    [
        ("en", "We leave one out ah evaluation.", "We leave one out evaluation.", "filler"),
        ("en", "And, you know, it works.", "And, it works.", "filler"),
        ("en", "That is why we we built it.", "That is why we built it.", "repetition"),
        ("en", "You don't you don't need bees.", "You don't need bees.", "repetition"),
        ("en", "We have ah we have data.", "We have data.", "filler repetition"),
        (
            "en",
            "These are the morphology level, these are the morphology level embeddings.",
            "these are the morphology level embeddings.",
            "repetition",
        ),
        (
            "en",
            "We classify an abstract and class ah to abstract and class ah, if it belongs.",
            "We classify an abstract and class if it belongs.",
            "filler repetition filler",
        ),
        ("en", "We meet on Monday, sorry, Tuesday at noon.", "We meet on Tuesday at noon.", "repair"),
        ("en", "It lives for six months, sorry, six weeks.", "It lives for six weeks.", "repair"),
        ("en", "We have thirteen, no, thirty sensors.", "We have thirty sensors.", "repair"),
        ("en", "We use the small model, or rather the large one.", "We use the large one.", "repair"),
        ("en", "The opening talk no I mean closing talk was long.", "The closing talk was long.", "repair"),
        ("en", "When did uh no who built it?", "who built it?", "filler repair"),
        ("en", "So I tried to- I decided to stay.", "So I decided to stay.", "false_start"),
        ("en", "The qual quality is high.", "The quality is high.", "false_start"),
        ("en", "Why did er what caused it?", "what caused it?", "filler false_start"),
        ("de", "Wir kommen äh am Montag, nein, am Dienstag.", "Wir kommen am Dienstag.", "filler repair"),
        ("de", "Wir fahren nach Bonn, ich meine, Köln.", "Wir fahren nach Köln.", "repair"),
        ("de", "Ich ich komme um acht.", "Ich komme um acht.", "repetition"),
        ("zh", "我们嗯在星期一，不对，星期二见面。", "我们在星期二见面。", "filler repair"),
        ("zh", "那个，我我觉得很好。", "我觉得很好。", "filler repetition"),
        ("pt", "Eu eu tenho um carro.", "Eu tenho um carro.", "repetition"),
    ],
)
def test_drop_leaves_fluent_speech(lang, source, fluent, kinds):
    assert edited(start(source, lang)) == (fluent, kinds.split())


@pytest.mark.parametrize(
    ("lang", "source"),
    [
        ("en", "No, we have no data, no labels and no time."),
        ("en", "They learn with little or no supervision."),
        ("en", "I said no to the offer."),
        ("en", "The answer is no, the model fails."),
        ("en", "We asked Tom, and no, he did not come."),
        ("en", "I am sorry for the delay."),
        ("en", "What I mean is that it works."),
        ("en", "As you know, it is cheap, rather than good."),
        ("en", "It has 5 mm of foam, and the ER is open."),
        ("en", "We meet in room two oh five."),
        ("en", "If you use it, it works."),
        ("en", "In twenty twenty it had between a hundred and a hundred and ten members."),
        ("en", "We compare pre- and post-editing."),
        ("en", "Why is it that when it rains we stay?"),
        ("de", "Gestern habe ich meine Tasche verloren."),
        ("de", "Er sah die Frau, die die Katze hat, um acht."),
        ("zh", "他不喜欢吃，不喜欢喝。"),
    ],
)
def test_fluent_speech_gets_no_drop(lang, source):
    assert edited(start(source, lang)) == (source, [])


@pytest.mark.parametrize(
    ("source", "covered", "span"),
    [
        ("we saw the the cat", 0, (2, 3)),
        ("we saw the the cat", 3, (3, 4)),
        ("we saw the the cat", 4, None),
        ("meet on Monday, sorry, on Tuesday", 1, (1, 4)),
        ("meet on Monday, sorry, on Tuesday", 2, (2, 5)),
        # The mistake has been spoken, so the listener needs the "sorry".
        ("meet on Monday, sorry, on Tuesday", 3, None),
    ],
)
def test_drop_moves_past_what_is_translated(source, covered, span):
    episode = heard_out(source)
    episode.apply(Move(Action.WRITE, "nous", covered=covered))
    assert propose(episode.view).drop == span


def test_a_declined_drop_does_not_hide_the_next():
    assert propose(heard_out("we um saw the the cat").view).drop == (3, 4)


@pytest.mark.parametrize(
    ("context", "source", "result"),
    [
        (
            "Lexical borrowing is a type of linguistic borrowing um which is basically reproducing in one language "
            "patterns of other languages.",
            "There are however some differences between lexical borrowing and code-switching.",
            "There are however some differences between it and code-switching.",
        ),
        ("We installed thirty small sensors.", "The small sensors detect movements.", "They detect movements."),
        ("We installed thirty small sensors.", "Nobody looks at the small sensors!", "Nobody looks at them!"),
        ("We installed small sensors.", "We think the small sensors are cheap.", "We think they are cheap."),
        ("We trained a model.", "We measure the model's accuracy.", "We measure its accuracy."),
        ("We trained two models.", "The models' accuracy is high.", "Their accuracy is high."),
        ("We met an old woman.", "We talked to the old woman.", "We talked to her."),
        ("We trained KinyaBERT.", "KinyaBERT is small.", "It is small."),
        ("", "I bought a thick curtain and hung the thick curtain up.", "I bought a thick curtain and hung it up."),
    ],
)
def test_a_repeated_phrase_becomes_its_pronoun(context, source, result):
    assert edited(start(source, context=[context]), drops=False, pronouns=True)[0] == result


@pytest.mark.parametrize(
    ("context", "source"),
    [
        ([], "The small sensors detect movements."),
        (["We bought a battery.", "Yes.", "It rained."], "The battery is large."),
        (["We have a training set and a test set."], "The test set is small."),
        (["The encoder feeds a decoder."], "The decoder is small."),
        (["We built a model.", "The corpus is new."], "The model is small."),
        (["We study a language."], "The language model is small."),
        (["We count a number."], "The number of visitors is small."),
        (["We built a model."], "The model that we sold is small."),
        (["We built a small model."], "A small model is fast."),
        (["I had a teacher."], "The teacher was kind."),
        (["We met Elena."], "Elena is kind."),
        ([], "The result was, the result was good."),
    ],
)
def test_no_pronoun_without_one_clear_referent(context, source):
    assert edited(start(source, context=context), drops=False, pronouns=True)[0] == source


def test_no_pronoun_is_proposed_while_the_phrase_may_go_on():
    episode = start("The question generation model is small.", context=["We use question generation."])
    spans = []
    while not episode.view.source_ended:
        episode.apply(READ)
        spans.append(propose(episode.view).pronoun)
    assert spans == [None] * 5


def test_a_phrase_from_before_a_cut_counts_as_mentioned():
    episode = start("We bought a large battery, and the large battery works well.")
    for move in [READ] * 4 + [Move(Action.SENTENCE_CUT, "Nous avons acheté une batterie.")] + [READ] * 5:
        episode.apply(move)
    assert propose(episode.view) == Proposals(pronoun=(6, 9), replacement="it")


WORDS = """
    the The a model models model's models' small test set BERT we I it is are and or on of to no no, No sorry sorry,
    mean mean, rather actually, um um, uh. you know, what What who Monday Tuesday. five 5 to- - — ... " (the works. qual
    quality not äh nein, ich meine, oder die 嗯 不对， 我 是 说 那个， 's ' s
""".split()


@settings(max_examples=600)
@given(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=16),
    st.lists(st.sampled_from(WORDS), max_size=8),
    st.sampled_from(["en", "en", "en", "de", "zh", "fr"]),
    st.randoms(use_true_random=True),
)
def test_the_rulebook_accepts_every_proposal(words, context, lang, random):
    times = tuple(float(at + 1) for at in range(len(words)))
    play_at_random(Sentence(tuple(words), times, "", lang, "fr", context=(" ".join(context),)), random)


def test_the_rulebook_accepts_every_proposal_on_real_speech(public_data):
    from random import Random

    sentences = [*load_corpus(public_data / "realsi/en-zh.jsonl", lang="zh"), *load_corpus("sample", lang="de")]
    offered = [proposals for sentence in sentences for proposals in play_at_random(sentence, Random(sentence.index))]
    assert {proposals.drop_kind for proposals in offered} == {"", "filler", "repetition", "repair", "false_start"}
    assert {proposals.replacement for proposals in offered} >= {"It", "it", "They", "them"}


def play_at_random(sentence, random):
    episode, offered = Episode(sentence), []
    while not episode.done:
        view = episode.view
        offered.append(proposals := propose(view))
        edits = [Move(Action.DROP, span=proposals.drop)] if proposals.drop else []
        if proposals.pronoun:
            edits.append(Move(Action.PRONOMINALIZATION, span=proposals.pronoun, replacement=proposals.replacement))
        for edit in edits:
            trial = episode.copy()
            assert trial.apply(edit).asked is None
            assert trial.view.working != view.working
        write = Move(Action.WRITE, "mot", covered=len(view.words) - random.randrange(5))
        episode.apply(random.choice([*edits * 4, *[READ] * 8, write, write, Move(Action.SENTENCE_CUT, "mot.")]))
    return offered
