"""Real episodes as TRL's GRPO takes them: one row of tokens each, in which the environment's are masked."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from simgym.core.actions import Move
from simgym.core.errors import SimgymError
from simgym.core.sentence import Sentence
from simgym.core.trace import Trace
from simgym.envs.rollout import run_policy
from simgym.envs.task import Task
from simgym.envs.turns import Turns
from simgym.llm import Dialogue
from simgym.llm.local import LocalBackend
from simgym.metrics import score_traces
from simgym.policies.agent import DIALOGUE, Agent
from simgym.rewards import Score
from simgym.training.validation import episode_means, gain


class Episodes:
    """`agent` plays on `backend`, whose model is the one being trained."""

    def __init__(self, agent: Agent, backend: LocalBackend, task: Task, group: int, temperature: float) -> None:
        self._agent, self._backend, self._task = agent, backend, task
        self._group, self._temperature = group, temperature

    def play(self, sentences: Sequence[Sentence], temperature: float) -> tuple[list[Trace], list[Dialogue]]:
        """Through the same rollout as `simgym eval`."""
        recorder, model = _Recorder(self._agent), self._backend.decoder.model
        was_training, self._backend.temperature = model.training, temperature
        model.eval()
        try:
            traces = run_policy(recorder, sentences, clock=self._task.clock, batch_size=self._backend.batch_size)
        finally:
            model.train(was_training)
            self._backend.decoder.clear()
        return traces, [memory[DIALOGUE] for memory in recorder.memories]

    def rollouts(self, prompts: Sequence[str], _trainer: Any = None) -> dict[str, Any]:
        """TRL's `rollout_func`. A prompt is a sentence's index, and TRL has already repeated it for its group."""
        if any(len(set(group)) > 1 or len(group) < self._group for group in self._groups(prompts)):
            raise SimgymError(
                "TRL has split a sentence's rollouts between processes. Use the version that simgym pins."
            )
        traces, dialogues = self.play([self._task.corpus[int(prompt)] for prompt in prompts], self._temperature)
        starts = [one.chosen.index(True) for one in dialogues]
        rows = list(zip(dialogues, starts, strict=True))
        return {
            "prompt_ids": [one.tokens[:start] for one, start in rows],
            "completion_ids": [one.tokens[start:] for one, start in rows],
            "env_mask": [list(map(int, one.chosen[start:])) for one, start in rows],
            "logprobs": None,  # Only vLLM's sampler needs them. Here the model that sampled is the one trained.
            "traces": traces,
        }

    def reward(self, traces: Sequence[Trace], log_metric: Callable[[str, float], None], **_: Any) -> list[float]:
        """TRL's reward function."""
        scores, means = self._scored(traces)
        for name, value in means.items():
            log_metric(f"episode/{name}", value)
        return [value for group in self._groups(scores) for value in self._task.reward.in_group(group)]

    def validate(self, sentences: Sequence[Sentence], history: dict[str, Any]) -> dict[str, float]:
        """Greedy. The merit is the gain in reward over the start."""
        scores, means = self._scored(self.play(sentences, 0.0)[0])
        start = history.setdefault("start", [score.parts for score in scores])
        reward = self._task.reward
        if not reward.needs_group:
            means["reward"] = fmean(score.total for score in scores)
        return means | {"merit": gain(reward, scores, [Score(parts) for parts in start])}

    def _scored(self, traces: Sequence[Trace]) -> tuple[list[Score], dict[str, float]]:
        scores = self._task.reward.score(traces)
        return scores, episode_means(traces, score_traces(self._task.scorer, traces), scores)

    def _groups(self, items: Sequence[Any]) -> list[Sequence[Any]]:
        return [items[start : start + self._group] for start in range(0, len(items), self._group)]


class _Recorder:
    """Keeps each episode's memory, in the order in which they start, which is that of the sentences."""

    writes_text = True

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.memories: list[dict[str, Any]] = []

    def __call__(self, turns: Turns) -> list[Move]:
        for memory in turns.memories:
            if "recorded" not in memory:
                memory["recorded"] = True
                self.memories.append(memory)
        return self._agent(turns)
