import subprocess
import sys

import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from gmie_core.method import Head, SessionSettings, State, graph, revise_session, run_session

TERMS = {"cross_entropy", "gml", "gip", "orthogonality"}


def accuracy(state, x, y):
    return float((Head(state).classify(x) == y).float().mean())


def directions(state):
    return state.patterns.directions


@pytest.mark.parametrize("seed", range(3))
def test_a_session_converges_and_reports_each_loss(world, seed):
    """The classes overlap, so that there is something to learn."""
    previous = run_session(None, *world(range(20), 5, seed=seed, spread=2)).state
    losses = run_session(previous, *world([20, 21], 30, seed=seed + 50, spread=2), seed=seed).losses
    assert set(losses) == TERMS
    assert len({len(values) for values in losses.values()}) == 1
    assert 2 < len(losses["gml"]) < SessionSettings().steps
    assert losses["cross_entropy"][-1] < losses["cross_entropy"][0]


@pytest.mark.parametrize(
    ("settings", "absent"),
    [(SessionSettings(gml=False), {"gml"}), (SessionSettings(gip=False), {"gip", "orthogonality"})],
)
def test_an_ablation_drops_its_terms_and_learns_other_patterns(world, settings, absent):
    previous = run_session(None, *world(range(20), 5)).state
    result = run_session(previous, *world([20], 5), settings)
    assert set(result.losses) == TERMS - absent
    assert not torch.equal(result.state.offsets, run_session(previous, *world([20], 5)).state.offsets)


def test_a_session_moves_only_the_new_class_and_its_neighbours(world):
    previous = run_session(None, *world(range(60), 5)).state
    state = run_session(previous, *world([60], 5)).state
    moved = (state.offsets[:60] != previous.offsets).any(1).nonzero()[:, 0]
    assert set(moved.tolist()) == set(state.graph.neighbours[60].tolist())


def test_the_same_seed_gives_the_same_bytes_and_leaves_the_global_generator_alone(world):
    previous = run_session(None, *world(range(20), 5)).state
    stored, global_state = previous.to_bytes(), torch.get_rng_state()
    first = run_session(previous, *world([20], 5), seed=3).state.to_bytes()
    assert run_session(State.from_bytes(stored), *world([20], 5), seed=3).state.to_bytes() == first
    assert torch.equal(torch.get_rng_state(), global_state)
    assert previous.to_bytes() == stored


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_session_runs_where_the_caller_turned_gradients_off(world, mode):
    expected = run_session(None, *world(range(9), 5)).state.to_bytes()
    with mode():
        assert run_session(None, *world(range(9), 5)).state.to_bytes() == expected


def test_classes_taught_one_at_a_time_do_as_well_as_taught_together_and_beat_class_means(world):
    x, y = world(range(40), 5)
    queries, truth = world(range(40), 30, seed=1)
    state = None
    for label in range(40):
        state = run_session(state, x[y == label], y[y == label], seed=label).state
    by_means = (queries @ normalize(state.statistics.means).T).argmax(1)
    assert accuracy(state, queries, truth) > accuracy(run_session(None, x, y).state, queries, truth) - 0.01
    assert accuracy(state, queries, truth) > (by_means == truth).float().mean() + 0.1


def test_the_plain_session_neither_centres_nor_whitens(world):
    x, y = world(range(6), 5)
    state = State.from_bytes(run_session(None, x, y, SessionSettings(plain=True, steps=0)).state.to_bytes())
    assert_close(Head(state).scores(x), normalize(x) @ normalize(state.statistics.means).T)


def test_class_ids_are_arbitrary_and_a_known_one_adds_to_its_class(world):
    ids = [2**62 + 5, -7, 31]
    state = run_session(None, *world(ids, 5, spread=0.3)).state
    state = run_session(state, *world([31, 0], 2, seed=1, spread=0.3)).state
    assert dict(zip(state.class_ids.tolist(), state.counts.tolist(), strict=True)) == {
        -7: 5,
        0: 2,
        31: 7,
        2**62 + 5: 5,
    }
    assert accuracy(state, *world([*ids, 0], 10, seed=2, spread=0.3)) == 1


def test_a_revision_keeps_nothing_of_a_deleted_class(world):
    x, y = world(range(20), 5)
    kept = y != 7
    result = revise_session(run_session(None, x, y).state, x[kept], y[kept])
    fresh = run_session(None, x[kept], y[kept]).state
    assert 7 not in result.state.class_ids
    assert torch.equal(result.state.statistics.means, fresh.statistics.means)
    assert torch.equal(result.state.statistics.scatter, fresh.statistics.scatter)
    assert result.losses["cross_entropy"][-1] < result.losses["cross_entropy"][0]


def test_a_revision_follows_swapped_labels(world):
    x, y = world(range(12), 5, spread=0.3)
    swapped = torch.where(y < 2, 1 - y, y)
    result = revise_session(run_session(None, x, y).state, x, swapped)
    assert accuracy(result.state, x, swapped) == 1
    assert result.state.offsets[:2].any(1).all()


def test_a_revision_can_leave_one_image_or_change_nothing(world):
    x, y = world(range(4), 5)
    state = run_session(None, x, y).state
    assert revise_session(state, x[-1:], y[-1:]).state.class_ids.tolist() == [3]
    assert revise_session(state, x, y).state.to_bytes() == state.to_bytes()


@pytest.mark.parametrize("classes", [1, 2, 30])
def test_the_graph_holds_each_class_s_nearest_classes_at_their_eq_6_distance(world, classes):
    state = run_session(None, *world(range(classes), 5)).state
    lines, k = directions(state), min(8, classes - 1)
    assert state.graph.neighbours.shape == (classes, k)
    distances = 1 - (lines @ lines.T).square()
    assert_close(state.graph.distances, distances.gather(1, state.graph.neighbours), atol=1e-4, rtol=0)
    assert torch.equal(state.graph.distances, state.graph.distances.sort().values)
    nearest = (lines @ lines.T).fill_diagonal_(-2).argmax(1, keepdim=True)
    assert classes == 1 or (state.graph.neighbours == nearest).any(1).all()


def test_a_large_graph_takes_in_a_new_class_without_searching_every_pair(world, monkeypatch):
    monkeypatch.setattr(graph, "SEARCHED", 10)
    previous = run_session(None, *world(range(300), 5), SessionSettings(steps=0)).state
    x, y = world([17], 5, seed=1)
    state = run_session(previous, x, y + 1000, SessionSettings(steps=0)).state
    neighbours = state.graph.neighbours
    assert (neighbours[300, 0], neighbours[17, 0]) == (17, 300)
    assert all(len({row, *found}) == 9 for row, found in enumerate(neighbours.tolist()))
    exact = (directions(state) @ directions(state).T).fill_diagonal_(-2).topk(8).indices
    assert (neighbours[:, :, None] == exact[:, None]).any(2).float().mean() > 0.95


@pytest.mark.parametrize(
    ("embeddings", "labels", "cause"),
    [
        (torch.zeros(0, 48), torch.zeros(0).long(), "at least one"),
        (torch.ones(2, 48), torch.tensor([1]), "its label"),
        (torch.ones(1, 32), torch.tensor([1]), "48 dimensions"),
        (torch.ones(1, 48), torch.tensor([1.5]), "integer"),
        (torch.full((1, 48), torch.nan), torch.tensor([1]), "NaN"),
    ],
)
def test_bad_input_is_refused_with_its_cause(world, embeddings, labels, cause):
    with pytest.raises(ValueError, match=cause):
        run_session(run_session(None, *world([0], 2)).state, embeddings, labels)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_session_on_cuda_agrees_with_the_cpu(world):
    previous = run_session(None, *world(range(20), 5)).state
    x, y = world([20], 5)
    state = run_session(previous, x.cuda(), y.cuda(), device="cuda").state
    assert_close(directions(state), directions(run_session(previous, x, y).state), atol=1e-2, rtol=0)


def test_a_session_does_not_load_the_compiler_of_torch():
    program = (
        "import sys, torch; from gmie_core.method import run_session;"
        "result = run_session(None, torch.randn(30, 8), torch.arange(30) % 6);"
        "print(len(result.losses['gml']) > 2, 'torch._dynamo' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["True", "False"]
