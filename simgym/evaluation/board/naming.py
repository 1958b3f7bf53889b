"""Which runs are one system, which of those are one curve, and what each is called."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from simgym.core.actions import Action
from simgym.evaluation.board.facts import stated_actions
from simgym.evaluation.board.submission import Submission, printable, without_folders

_POLICY = re.compile(
    r"(?P<name>.*?)(?::(?P<options>[\w-]+=.*?))?(?:@(?P<hash>[0-9a-f]{12}))?(?: \((?P<own>.*)\))?", re.DOTALL
)
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)
_SHORT = {Action.SENTENCE_CUT: "cut", Action.PARTIAL_SUMMARIZATION: "summarise", Action.PRONOMINALIZATION: "pronoun"}


@dataclass(frozen=True)
class Name:
    system: str
    setting: str
    seed: str | None
    copy: int = 1

    def __str__(self) -> str:
        parts = self.system, self.setting, "" if self.seed is None else f"seed {self.seed}"
        return " ".join(filter(None, parts)) + (f" ({self.copy})" if self.copy > 1 else "")


class Ids:
    """Gives each name an id that is safe in a file name, a URL and HTML, and that no other has."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def __call__(self, *names: str) -> str:
        stem = re.sub(r"[^a-z0-9]+", "-", " ".join(names).lower())[:80].strip("-") or "x"
        made, copy = stem, 1
        while made in self._taken:
            copy += 1
            made = f"{stem}-{copy}"
        self._taken.add(made)
        return made


def name_all(submissions: Sequence[Submission]) -> list[Name]:
    """The names of one group's entries.

    Runs of one policy are one system unless their actions, model, code or weights differ. A system that its author
    has named stays one whatever differs, and the difference goes into the setting.
    """
    names = [_default(submission) for submission in submissions]
    # Each seed has weights of its own, so those only tell systems apart within a seed.
    for trait, per_seed in ((_actions, False), (_model, True), (_code, True)):
        keys = [(name.system, name.seed if per_seed else None) for name in names]
        variants = Counter(key for key, _ in set(zip(keys, map(trait, submissions), strict=True)))
        names = [
            _told_apart(name, submission, trait) if variants[key] > 1 else name
            for name, submission, key in zip(names, submissions, keys, strict=True)
        ]
    # A policy's own signature may change with its setting, so it tells systems apart only where one setting has two.
    owned = Counter(name for name, _ in set(zip(names, map(_own, submissions), strict=True)))
    mixed = {(name.system, name.seed) for name, count in owned.items() if count > 1}
    names = [
        _told_apart(name, submission, _own) if (name.system, name.seed) in mixed else name
        for name, submission in zip(names, submissions, strict=True)
    ]
    taken: set[str] = set()
    for at, name in enumerate(names):
        while str(name) in taken:
            name = replace(name, copy=name.copy + 1)
        taken.add(str(name))
        names[at] = name
    return names


def _parsed(submission: Submission) -> re.Match[str]:
    found = _POLICY.fullmatch(printable(without_folders(submission.signature.policy), 1000))
    assert found is not None
    return found


def _default(submission: Submission) -> Name:
    """An option with a number is a setting. Any other makes another system, as `psfuture:suffix=eos` does."""
    policy, labels, training = _parsed(submission), submission.labels, submission.training
    options = [option.strip() for option in (policy["options"] or "").split(",") if option.strip()]
    seeds = [option.removeprefix("seed=") for option in options if option.startswith("seed=")]
    options = [option for option in options if not option.startswith("seed=")]
    numeric = [option for option in options if _NUMBER.fullmatch(option.partition("=")[2].strip())]
    others = [option for option in options if option not in numeric]
    system = labels.system or " ".join(filter(None, (training.name or policy["name"], ",".join(others))))
    setting = ",".join(options if labels.system else numeric) if labels.setting is None else labels.setting
    seed = next((str(seed) for seed in (labels.seed, training.seed, *seeds) if seed is not None), None)
    return Name(printable(system, 80) or "unnamed", printable(setting, 80), seed and printable(seed, 20))


def _told_apart(name: Name, submission: Submission, trait: Callable[[Submission], str]) -> Name:
    if not (mark := printable(trait(submission), 80)):
        return name
    if not submission.labels.system:
        return replace(name, system=f"{name.system} [{mark}]")
    if submission.labels.setting is None:
        return replace(name, setting=f"{name.setting} [{mark}]".lstrip())
    return name


def _actions(submission: Submission) -> str:
    if len(allowed := stated_actions(submission)) == len(Action):
        return ""
    extra = sorted(allowed - {Action.READ, Action.WRITE}) or sorted(allowed)
    return ",".join(_SHORT.get(action, action.name.lower()) for action in extra)


def _model(submission: Submission) -> str:
    return submission.signature.translator.removeprefix("agent:")


def _own(submission: Submission) -> str:
    """What the policy says of its prompts, its agent's file or its weights."""
    return _parsed(submission)["own"] or ""


def _code(submission: Submission) -> str:
    policy = _parsed(submission)
    own = policy["name"] if submission.labels.system or not policy["hash"] else ""
    return own + (f"@{policy['hash'][:6]}" if policy["hash"] else "")
