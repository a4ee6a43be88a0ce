from dataclasses import replace

import pytest
import safetensors.torch
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from gmie_core.method import SessionSettings, State, revise_session, run_session
from gmie_core.method.statistics import Looks

WIDE = {"dimension": 256}


@pytest.fixture
def base(world):
    x, y = world(range(30), 5, **WIDE)
    return run_session(None, x, y, names=dict(enumerate(0.01 * x[::5]))).state


def test_a_state_read_from_its_bytes_scores_the_same(world, base):
    photo = normalize(world([3], 1, seed=1, **WIDE)[0]).half().float()
    state = replace(base, corrections=Looks(torch.tensor([4]), torch.tensor([0]), photo))
    queries, _ = world(range(30), 2, seed=2, **WIDE)
    queries[0] = photo[0]
    assert torch.equal(State.from_bytes(state.to_bytes()).scores(queries), state.scores(queries))


def test_versions_stored_as_differences_are_small_and_do_not_drift(world, base):
    """Without the optimiser, which may stop a step sooner or later at any rounding."""
    exact, stored, closed_form = base, base, SessionSettings(steps=0)
    for step in range(12):
        x, y = world([step % 3], 1, seed=step + 1, **WIDE)
        exact = run_session(exact, x, y, closed_form).state
        data = run_session(stored, x, y, closed_form).state.to_bytes(base)
        stored = State.from_bytes(data, State.from_bytes(base.to_bytes()))
    queries, _ = world(range(30), 2, seed=99, **WIDE)
    assert len(data) < len(exact.to_bytes()) / 4
    assert_close(stored.scores(queries), exact.scores(queries), atol=1e-4, rtol=0)


def test_a_state_that_has_lost_images_is_stored_whole(world, base):
    x, y = world(range(30), 5, **WIDE)
    state = revise_session(base, x[1:], y[1:]).state
    assert state.to_bytes(base) == state.to_bytes()


def test_a_difference_is_refused_without_its_own_base(world, base):
    state = run_session(base, *world([0], 1, seed=1, **WIDE)).state
    for wrong in (None, state):
        with pytest.raises(ValueError, match="as the base"):
            State.from_bytes(state.to_bytes(base), wrong)


def test_damaged_or_newer_bytes_are_refused(base):
    data = base.to_bytes()
    with pytest.raises(ValueError, match="damaged"):
        State.from_bytes(data[:-9])
    with pytest.raises(ValueError, match="Upgrade"):
        State.from_bytes(safetensors.torch.save(safetensors.torch.load(data) | {"format": torch.tensor(99)}))


def test_an_erased_class_leaves_no_row_and_the_others_still_answer(world, base):
    photo, _ = world([40], 1, **WIDE)
    state = run_session(base, photo, torch.tensor([40]), names={40: 0.01 * photo[0]}).state
    erased = State.from_bytes(state.without_classes([40, 7]).to_bytes())
    kept = [label for label in range(30) if label != 7]
    assert erased.class_ids.tolist() == erased.named_ids == kept
    assert torch.cosine_similarity(erased.looks.means, photo).max() < 0.9
    assert erased.graph.neighbours.shape == (29, 8)
    assert erased.graph.neighbours.min() >= 0
    queries, truth = world(kept, 2, seed=2, **WIDE)
    assert torch.equal(erased.class_ids[erased.scores(queries).argmax(1)], truth)
    assert state.without_classes(range(41)) is None
    assert state.without_classes(range(1, 41)).scores(queries).shape == (58, 1)
