"""What a version knows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gmie_core.method import storage
from gmie_core.method.graph import Graph
from gmie_core.method.lazy import lazy
from gmie_core.method.looks import nearest_looks
from gmie_core.method.names import Names
from gmie_core.method.patterns import Patterns
from gmie_core.method.scoring import Scorer
from gmie_core.method.shots import Shots
from gmie_core.method.space import Space
from gmie_core.method.statistics import Looks, Statistics


@dataclass(frozen=True, eq=False)
class State:
    """Everything that the next session and the head need. Its tensors are on the CPU and never change."""

    statistics: Statistics
    space: Space
    offsets: (
        Tensor  # [L, d] float16: pattern minus the look's mean, as embeddings, so it outlives a whitening
    )
    crowding: Tensor  # [L], a bias on each look's score
    graph: Graph
    names: Names
    corrections: Looks  # single photos that must be answered rightly, oldest first; their counts are 0

    @property
    def class_ids(self) -> Tensor:
        """[C] int64, ascending."""
        return self.statistics.class_ids

    @property
    def counts(self) -> Tensor:
        """[C] int64, the images that each class has learned."""
        return self.statistics.counts

    @property
    def named_ids(self) -> list[int]:
        """The classes that have an embedded name."""
        return self.names.class_ids.tolist()

    @property
    def dimension(self) -> int:
        return self.offsets.shape[1]

    @property
    def plain(self) -> bool:
        return self.space.plain

    @lazy
    def looks(self) -> Looks:
        """Every look that has shots, followed by the remembered corrections."""
        looks = self.statistics.looks
        return looks[looks.counts > 0] + self.corrections

    @lazy
    def patterns(self) -> Patterns:
        return Patterns.of(self.statistics, self.space, self.offsets)

    @lazy
    def scorer(self) -> Scorer:
        """Its first looks are those of the statistics, in their order."""
        names, name_biases = self.names.evidence(self.statistics, self.graph.neighbours)
        biases = self.patterns.priors + self.crowding + name_biases
        scorer = Scorer(self.patterns.weights, names, biases, self.statistics.owners)
        if not len(self.corrections):
            return scorer
        photos, owners = self.corrections.means, self.statistics.rows(self.corrections.labels)
        return scorer.remembering(self.space.project(photos), photos, owners)

    def scores(self, embeddings: Tensor) -> Tensor:
        """Scores [n, C] for embeddings [n, d], as the head gives them. The largest is the answer."""
        unit = normalize(embeddings)
        return self.scorer(self.space.project(unit), unit)

    def bare(self) -> "State":
        """The same state, without the matrices that it has worked out from its tensors."""
        space = Space(self.statistics, plain=self.plain, noise=self.space.noise)
        return replace(self, space=space)

    def with_names(self, names: Mapping[int, Tensor]) -> "State":
        """With other embedded names [d] for some class ids."""
        return replace(self, names=self.names.updated(names).only(self.class_ids))

    def without(
        self, embeddings: Tensor, labels: Tensor, crops: Mapping[int, Tensor] | None = None
    ) -> "State":
        """The closed form, refitted without some learned shots and their crops: for scoring those shots.

        Offsets and corrections are dropped, as they are made of the shots. The graph, the crowding and the
        noise carry over. An emptied class keeps its column, and scores -inf.
        """
        shots = Shots.checked(embeddings, labels, crops, self.dimension)
        rows = self.statistics.rows(shots.labels)
        if (rows < 0).any() or (rows.bincount(minlength=len(self.counts)) > self.counts).any():
            raise ValueError("Only images that the state has learned can be left out.")
        rest = self.statistics.minus(shots, nearest_looks(self.statistics.looks, shots))
        return replace(
            self,
            statistics=rest,
            space=Space(rest, plain=self.plain, noise=self.space.noise),
            offsets=torch.zeros_like(self.offsets),
            corrections=self.corrections[:0],
        )

    def without_classes(self, class_ids: Collection[int]) -> "State | None":
        """With no mean, name or photo of these classes, for erasing them. None if no class is left.

        Their neighbours' offsets go too, having been learned against them. What they added to the scatter
        cannot be told apart from the rest, and stays; it holds differences between views, and no embedding.
        """
        erased = torch.tensor(list(class_ids), dtype=torch.int64)
        gone = torch.isin(self.class_ids, erased)
        if gone.all() or not gone.any():
            return None if gone.all() else self
        touched = gone[self.graph.neighbours].any(1)
        touched[self.graph.neighbours[gone]] = True
        kept = ~gone[self.statistics.owners]
        offsets = self.offsets.masked_fill(touched[self.statistics.owners, None], 0)[kept]
        rest = replace(self.statistics, looks=self.statistics.looks[kept])
        state = State(
            rest,
            Space(rest, plain=self.plain, noise=self.space.noise),
            offsets,
            self.crowding[kept],
            self.graph.carried_over(rest.rows(self.class_ids), len(rest.class_ids)),
            self.names.only(rest.class_ids),
            self.corrections[~torch.isin(self.corrections.labels, erased)],
        )
        stale = (state.graph.neighbours < 0).any(1).nonzero()[:, 0]
        if len(stale):
            state.graph.search(state.patterns, rest.owners, stale, state.crowding.clone())
            state.graph.measure(state.patterns.directions, rest.owners, stale)
        return state

    def to_bytes(self, base: "State | None" = None) -> bytes:
        """A safetensors file. Given an earlier state as `base`, it may hold only the difference from that."""
        return storage.write(self, base)

    @classmethod
    def from_bytes(cls, data: bytes, base: "State | None" = None) -> "State":
        """Read what `to_bytes` wrote, in this or an earlier release. Raises ValueError for anything else."""
        return cls(**storage.read(data, base))
