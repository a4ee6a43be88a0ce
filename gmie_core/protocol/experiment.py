"""The FSCIL protocol: teach every method the same sessions, and score it after each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Protocol

import torch
from torch import Tensor

from gmie_core.method import Head, SessionSettings, State, run_session
from gmie_core.protocol.baselines import ClassMeans, FineTuning, LogisticRegression, NearestNeighbour, Teen
from gmie_core.protocol.datasets import Sample
from gmie_core.protocol.embeddings import Embeddings
from gmie_core.protocol.metrics import Scores, Summary, confusion, score
from gmie_core.protocol.schedule import Schedule


class Learner(Protocol):
    def learn(self, embeddings: Tensor, labels: Tensor) -> None:
        """Take one session's embeddings [n, d] and labels [n]."""

    def predict(self, embeddings: Tensor) -> Tensor:
        """Labels [n], among all classes so far."""


class SessionLearner:
    """The worker's own session function and the head that the service answers with."""

    def __init__(self, settings: SessionSettings, seed: int, device: torch.device) -> None:
        self.settings, self.seed, self.device = settings, seed, device
        self.state: State | None = None

    def learn(self, embeddings: Tensor, labels: Tensor) -> None:
        result = run_session(
            self.state, embeddings, labels, self.settings, seed=self.seed, device=self.device
        )
        self.state = result.state

    def head(self) -> Head:
        assert self.state is not None
        return Head(self.state)

    def predict(self, embeddings: Tensor) -> Tensor:
        return self.head().classify(embeddings)


OURS = "gmie"
UNAIDED = "gmie: baseline"
PLAIN = "Plain session"
ABLATION = {
    UNAIDED: SessionSettings(gml=False, gip=False),
    "gmie: +GML": SessionSettings(gip=False),
    "gmie: +GIP": SessionSettings(gml=False),
    OURS: SessionSettings(),
    f"{PLAIN}: baseline": SessionSettings(plain=True, gml=False, gip=False),
    f"{PLAIN}: +GML": SessionSettings(plain=True, gip=False),
    f"{PLAIN}: +GIP": SessionSettings(plain=True, gml=False),
    PLAIN: SessionSettings(plain=True),
}
BASELINES: dict[str, Callable[[], Learner]] = {
    "Class means": ClassMeans,
    "1-nearest-neighbour": NearestNeighbour,
    # Look-alike classes want a light penalty and uneven ones a heavy one, so both compete.
    "Logistic regression, light": partial(LogisticRegression, penalty=0.001),
    "Logistic regression, heavy": partial(LogisticRegression, penalty=0.1),
    "TEEN": Teen,
    "Fine-tuning": FineTuning,
}
CURVE_SHOTS = (1, 2, 3, 5, 10, 15, 20)


@dataclass(frozen=True)
class Results:
    """`shots`, `confusions` and `heads` come from the first seed; the last two for OURS and UNAIDED."""

    summaries: dict[str, Summary]
    shots: dict[str, dict[int, Scores]]
    confusions: dict[str, Tensor]
    heads: dict[str, Head]


class Experiment:
    def __init__(self, schedule: Schedule, seeds: int, device: torch.device) -> None:
        self.schedule, self.seeds, self.device = schedule, range(seeds), device
        most = min(len(schedule.pools[label]) for label in schedule.new_classes)
        self.curve_shots = sorted({min(count, most) for count in CURVE_SHOTS})
        self._base_classes = torch.tensor(schedule.classes[0])

    def samples(self) -> list[Sample]:
        """Every image that `run` needs, some more than once."""
        plans = [*map(self.schedule.sessions, self.seeds), self.schedule.sessions(0, self.curve_shots[-1])]
        return [*self.schedule.test, *(sample for plan in plans for session in plan for sample in session)]

    def run(self, embeddings: Embeddings, track: Callable[[Sequence], Iterable] = iter) -> Results:
        test, truth = embeddings.of(self.schedule.test)
        classes = torch.tensor(list(chain.from_iterable(self.schedule.classes)))
        plans = [self.schedule.sessions(seed) for seed in self.seeds]
        results = Results({}, {}, {}, {})
        for name in track([*BASELINES, *ABLATION]):
            runs: list[list[Scores]] = []
            for seed, plan in enumerate(plans):
                if name in BASELINES and runs and plan == plans[0]:
                    runs.append(runs[0])  # baselines draw no random numbers
                    continue
                learner = self._learner(name, seed)
                runs.append(self._teach(learner, map(embeddings.of, plan), test, truth))
                if seed == 0 and name in (OURS, UNAIDED) and isinstance(learner, SessionLearner):
                    results.heads[name] = learner.head()
                    results.confusions[name] = confusion(learner.predict(test), truth, classes)
            results.summaries[name] = Summary(runs)
            if name == OURS or name in BASELINES:
                results.shots[name] = {
                    count: self._final(name, count, embeddings, test, truth) for count in self.curve_shots
                }
        return results

    def _learner(self, name: str, seed: int) -> Learner:
        return BASELINES[name]() if name in BASELINES else SessionLearner(ABLATION[name], seed, self.device)

    def _teach(
        self, learner: Learner, sessions: Iterable[tuple[Tensor, Tensor]], test: Tensor, truth: Tensor
    ) -> list[Scores]:
        scores, seen = [], torch.zeros_like(truth, dtype=torch.bool)
        for features, labels in sessions:
            learner.learn(features, labels)
            seen |= torch.isin(truth, labels)
            scores.append(score(learner.predict(test[seen]), truth[seen], self._base_classes))
        return scores

    def _final(self, name: str, shots: int, embeddings: Embeddings, test: Tensor, truth: Tensor) -> Scores:
        learner = self._learner(name, 0)
        for session in self.schedule.sessions(0, shots):
            learner.learn(*embeddings.of(session))
        return score(learner.predict(test), truth, self._base_classes)
