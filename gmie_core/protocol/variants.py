"""gmie's session, and the same with one thing changed, which shows what that thing adds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from gmie_core.method import Head, SessionSettings, State, run_session
from gmie_core.vision.embedding import Embedder


@dataclass(frozen=True)
class Variant:
    settings: SessionSettings = field(default_factory=SessionSettings)
    crops: bool = True
    names: str | None = "real"  # or "meaningless" or "shuffled"


OURS = "gmie"
UNAIDED = "gmie: baseline"
PLAIN = "Plain session"
OWN = {
    "gmie: closed form": Variant(SessionSettings(steps=0)),
    UNAIDED: Variant(SessionSettings(gml=False, gip=False)),
    "gmie: +GML": Variant(SessionSettings(gip=False)),
    "gmie: +GIP": Variant(SessionSettings(gml=False)),
    OURS: Variant(),
    "gmie: no crops": Variant(crops=False),
    "gmie: one look": Variant(SessionSettings(looks=False)),
}
NAMES = {
    "gmie: no names": Variant(names=None),
    "gmie: meaningless names": Variant(names="meaningless"),
    "gmie: shuffled names": Variant(names="shuffled"),
}
PAPER = {
    f"{PLAIN}: baseline": Variant(SessionSettings(plain=True, gml=False, gip=False), False, None),
    f"{PLAIN}: +GML": Variant(SessionSettings(plain=True, gip=False), False, None),
    f"{PLAIN}: +GIP": Variant(SessionSettings(plain=True, gml=False), False, None),
    PLAIN: Variant(SessionSettings(plain=True), False, None),
}
ABLATION = OWN | NAMES | PAPER


@dataclass(frozen=True)
class ClassNames:
    """Embedded texts [C, d], by label."""

    real: Tensor
    meaningless: Tensor

    @classmethod
    def embed(cls, embedder: Embedder, classes: Sequence[str]) -> "ClassNames | None":
        """None if the backbone reads no text."""
        vectors = embedder.embed_names([*classes, *(f"SKU-{4711 + label}" for label in range(len(classes)))])
        return None if vectors is None else cls(*vectors.chunk(2))

    def of_kind(self, kind: str, seed: int) -> Tensor:
        """Shuffled, every class has the name of another."""
        if kind != "shuffled":
            return self.real if kind == "real" else self.meaningless
        order = torch.randperm(len(self.real), generator=torch.Generator().manual_seed(seed))
        return self.real.index_copy(0, order, self.real[order.roll(1)])


class SessionLearner:
    """The worker's own session function and the head that the service answers with."""

    def __init__(self, variant: Variant, names: ClassNames | None, seed: int, device: torch.device) -> None:
        self.variant, self.seed, self.device = variant, seed, device
        self.names = names.of_kind(variant.names, seed) if names and variant.names else None
        self.state: State | None = None

    def learn(self, embeddings: Tensor, labels: Tensor, crops: Mapping[int, Tensor] | None = None) -> None:
        names = {} if self.names is None else {label: self.names[label] for label in labels.unique().tolist()}
        self.state = run_session(
            self.state,
            embeddings,
            labels,
            self.variant.settings,
            crops=crops if self.variant.crops else None,
            names=names,
            seed=self.seed,
            device=self.device,
        ).state

    def head(self) -> Head:
        assert self.state is not None
        return Head(self.state)

    def predict(self, embeddings: Tensor) -> Tensor:
        return self.head().classify(embeddings)
