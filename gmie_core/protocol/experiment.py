"""The FSCIL protocol: teach every method the same sessions, and score it after each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Protocol

import torch
from torch import Tensor

from gmie_core.method import Head
from gmie_core.protocol.baselines import ClassMeans, FineTuning, LogisticRegression, NearestNeighbour, Teen
from gmie_core.protocol.datasets import ProtocolError, Sample
from gmie_core.protocol.embeddings import Embeddings, cropped_rows
from gmie_core.protocol.metrics import Scores, Summary, confusion, score
from gmie_core.protocol.schedule import Schedule
from gmie_core.protocol.variants import ABLATION, NAMES, OURS, OWN, PAPER, UNAIDED, ClassNames, SessionLearner


class Learner(Protocol):
    def learn(self, embeddings: Tensor, labels: Tensor) -> None:
        """Take one session's embeddings [n, d] and labels [n]."""

    def predict(self, embeddings: Tensor) -> Tensor:
        """Labels [n], among all classes so far."""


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
    """A `brief` one runs the schedule's number of shots alone, with gmie's variants or those chosen."""

    def __init__(
        self,
        schedule: Schedule,
        seeds: int,
        names: ClassNames | None,
        device: torch.device,
        *,
        brief: bool,
        chosen: Sequence[str] = (),
    ) -> None:
        self.schedule, self.seeds, self.names, self.device = schedule, range(seeds), names, device
        own = [*OWN, *(NAMES if names else ())]
        everything = [*BASELINES, *own, *PAPER]
        if unknown := [name for name in chosen if name not in everything]:
            raise ProtocolError(f"There is no method {unknown[0]!r}. Choose from: {'; '.join(everything)}.")
        self.methods = list(dict.fromkeys([OURS, *chosen])) if chosen else own if brief else everything
        most = min((len(schedule.pools[label]) for label in schedule.new_classes), default=0)
        self.curve_shots = sorted({min(count, most) for count in CURVE_SHOTS}) if most and not brief else []
        self._base_classes = torch.tensor(schedule.classes[0])

    def samples(self) -> tuple[list[Sample], list[Sample]]:
        """Every image that `run` needs, and those whose crops it needs. Some appear more than once."""
        plans = [
            *map(self.schedule.sessions, self.seeds),
            *(self.schedule.sessions(0, n) for n in self.curve_shots),
        ]
        sessions = list(chain.from_iterable(plans))
        cropped = [session[row] for session in sessions for row in cropped_rows(session)]
        return [*self.schedule.test, *chain.from_iterable(sessions)], cropped

    def run(self, embeddings: Embeddings, track: Callable[[Sequence], Iterable] = iter) -> Results:
        test, truth = embeddings.of(self.schedule.test)
        classes = torch.tensor(list(chain.from_iterable(self.schedule.classes)))
        plans = [self.schedule.sessions(seed) for seed in self.seeds]
        results = Results({}, {}, {}, {})
        for name in track(self.methods):
            runs: list[list[Scores]] = []
            for seed, plan in enumerate(plans):
                if name in BASELINES and runs and plan == plans[0]:
                    runs.append(runs[0])  # baselines draw no random numbers
                    continue
                learner = self._learner(name, seed)
                runs.append(self._teach(learner, plan, embeddings, test, truth))
                if seed == 0 and name in (OURS, UNAIDED) and isinstance(learner, SessionLearner):
                    results.heads[name] = learner.head()
                    results.confusions[name] = confusion(learner.predict(test), truth, classes)
            results.summaries[name] = Summary(runs)
            if self.curve_shots and (name == OURS or name in BASELINES):
                results.shots[name] = {
                    count: self._final(name, count, embeddings, test, truth) for count in self.curve_shots
                }
        return results

    def _learner(self, name: str, seed: int) -> Learner:
        if name in BASELINES:
            return BASELINES[name]()
        return SessionLearner(ABLATION[name], self.names, seed, self.device)

    def _teach(
        self, learner: Learner, plan: list[list[Sample]], embeddings: Embeddings, test: Tensor, truth: Tensor
    ) -> list[Scores]:
        scores, seen = [], torch.zeros_like(truth, dtype=torch.bool)
        for session in plan:
            _learn(learner, session, embeddings)
            seen |= torch.isin(truth, torch.tensor([sample.label for sample in session]))
            scores.append(score(learner.predict(test[seen]), truth[seen], self._base_classes))
        return scores

    def _final(self, name: str, shots: int, embeddings: Embeddings, test: Tensor, truth: Tensor) -> Scores:
        learner = self._learner(name, 0)
        for session in self.schedule.sessions(0, shots):
            _learn(learner, session, embeddings)
        return score(learner.predict(test), truth, self._base_classes)


def _learn(learner: Learner, session: list[Sample], embeddings: Embeddings) -> None:
    if isinstance(learner, SessionLearner):
        learner.learn(*embeddings.of(session), embeddings.crops(session))
    else:
        learner.learn(*embeddings.of(session))
