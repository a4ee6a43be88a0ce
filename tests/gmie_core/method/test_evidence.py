"""What a session learns besides one mean for each class: looks, names, crops and corrections."""

import pytest
import torch
from torch.nn.functional import normalize

from gmie_core.method import SessionSettings, looks, revise_session, run_session, wants_crops

CLEAR = {"dimension": 96, "spread": 0.25}


def accuracy(state, x, y):
    return float((state.class_ids[state.scores(x).argmax(1)] == y).float().mean())


def looks_of(state, label):
    return sorted(state.statistics.looks.counts[state.statistics.looks.labels == label].tolist())


def test_a_class_of_several_things_gets_a_look_for_each_and_a_class_of_one_thing_gets_one(world):
    x, things = world(range(20), 5, **CLEAR)
    state = run_session(None, x, torch.where(things < 12, things // 4, things)).state
    assert [looks_of(state, label) for label in range(3)] == [[5] * 4] * 3
    assert all(looks_of(state, label) == [5] for label in range(12, 20))
    assert len(run_session(None, x, things // 4, SessionSettings(looks=False)).state.looks) == 5


def test_looks_are_found_when_the_mixed_class_is_taught_first_and_when_things_come_later(world):
    x, _ = world(range(3), 5, **CLEAR)
    state = run_session(None, x, torch.zeros(15).long()).state
    state = run_session(state, *world(range(10, 14), 5, **CLEAR)).state
    for thing in (1, 7):
        state = run_session(state, world([thing], 4, seed=1, **CLEAR)[0], torch.zeros(4).long()).state
    assert looks_of(state, 0) == [4, 5, 5, 9]


def test_lighting_that_all_classes_share_is_whitened_away_and_not_taken_for_looks(world):
    x, y = world(range(12), 12, dimension=96, spread=2)
    lighting = 6 * torch.randn(3, 96, generator=torch.Generator().manual_seed(1))
    state = run_session(None, x + lighting[torch.arange(len(x)) % 3], y).state
    assert len(state.statistics.looks) == 12


def test_a_class_has_a_bounded_number_of_looks(world, monkeypatch):
    monkeypatch.setattr(looks, "MAX_LOOKS", 6)
    x, things = world(range(12), 3, **CLEAR)
    state = run_session(None, x, (things > 1).long()).state
    for thing in range(100, 112, 4):
        more = world(range(thing, thing + 4), 4, **CLEAR)[0]
        state = run_session(state, more, torch.ones(16).long()).state
    assert len(looks_of(state, 1)) == 6


def test_a_small_class_merged_into_a_large_one_keeps_its_look_through_later_revisions(world):
    large, small = world([0], 300, **CLEAR), world(range(1, 9), 2, **CLEAR)
    x, y = torch.cat([large[0], small[0]]), torch.cat([large[1], small[1]])
    merged = y.masked_fill(y == 1, 0)
    state = revise_session(run_session(None, x, y).state, x, merged, merged={1: 0}).state
    state = revise_session(state, x[1:], merged[1:]).state
    assert looks_of(state, 0) == [2, 299]
    assert accuracy(state, world([1], 20, seed=1, **CLEAR)[0], 0) == 1


def test_leaving_shots_out_takes_them_from_their_own_looks(world):
    x, things = world(range(12), 5, **CLEAR)
    rest = run_session(None, x, things // 3).state.without(x[::5], things[::5] // 3)
    assert rest.statistics.looks.counts.tolist() == [4] * 12
    assert torch.linalg.eigvalsh(rest.statistics.scatter).min() > -1e-4


def test_leaving_out_embeddings_that_differ_from_the_learned_ones_still_gives_scores(world):
    x, y = world(range(2), 2, **CLEAR)
    state = run_session(None, x, y, crops={row: x[row] + x.roll(1, 1)[:3] / 9 for row in range(4)}).state
    assert state.without(world(range(2), 1, seed=1, **CLEAR)[0], y[::2]).scores(x).isfinite().all()


@pytest.fixture
def named(world):
    """One noisy shot of each of 40 classes, names that point to their true means, and fresh images."""
    x, y = world(range(40), 1, spread=0.8)
    true = normalize(world(range(40), 1, spread=0)[0])
    return (
        run_session(None, x, y).state,
        0.15 * (true - true.mean(0)),
        world(range(40), 50, seed=1, spread=0.8),
    )


def test_true_names_help_and_survive_later_sessions(world, named):
    state, names, fresh = named
    helped = state.with_names(dict(enumerate(names)))
    assert accuracy(helped, *fresh) > accuracy(state, *fresh) + 0.03
    assert run_session(helped, *world([50], 1)).state.named_ids == list(range(40))
    assert revise_session(helped, *world(range(3), 2)).state.named_ids == [0, 1, 2]


@pytest.mark.parametrize("kind", ["wrong", "meaningless", "half wrong", "half missing"])
def test_useless_names_do_no_harm(named, kind):
    state, names, (queries, truth) = named
    given = {
        "wrong": names.roll(7, 0),
        "meaningless": 0.02 * torch.randn(names.shape, generator=torch.Generator().manual_seed(5)),
        "half wrong": torch.cat([names[:20], names[20:].roll(1, 0)]),
        "half missing": names[:20],
    }[kind]
    renamed, unhelped = state.with_names(dict(enumerate(given))), truth >= 20
    assert accuracy(renamed, queries, truth) > accuracy(state, queries, truth) - 0.01
    fresh = queries[unhelped], truth[unhelped]
    assert accuracy(renamed, *fresh) > accuracy(state, *fresh) - 0.03


def test_crops_teach_what_to_ignore_but_are_not_counted_as_shots(world):
    views, y = world(range(30), 4)
    views, y = views.view(30, 4, -1), y[::4]
    state = run_session(None, views[:, 0], y, crops=dict(enumerate(views[:, 1:]))).state
    fresh = world(range(30), 20, seed=1)
    assert state.counts.tolist() == [1] * 30
    assert accuracy(state, *fresh) > accuracy(run_session(None, views[:, 0], y).state, *fresh) + 0.2


def test_only_small_classes_in_small_sessions_want_crops():
    assert wants_crops(5, 405)
    assert not wants_crops(200, 1)
    assert not wants_crops(5, 50_000)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"crops": {9: torch.ones(3, 48)}}, "row 9"),
        ({"crops": {0: torch.ones(48)}}, "crops of row 0"),
        ({"names": {0: torch.full((48,), torch.nan)}}, "name of class 0"),
    ],
)
def test_bad_crops_and_names_are_refused(world, options, cause):
    with pytest.raises(ValueError, match=cause):
        run_session(None, *world([0], 2), **options)


def test_corrections_to_large_classes_last_and_leave_with_their_photos(world):
    x, y = world(range(6), 200, spread=7, dimension=256)
    queries, truth = world(range(6), 200, seed=1, spread=7, dimension=256)
    before = state = run_session(None, x, y).state
    wrong = (state.scores(queries).argmax(1) != truth).nonzero()[::4, 0][:10]
    for row in wrong.split(1):
        state = run_session(state, queries[row], truth[row]).state
    assert len(wrong) == 10
    assert accuracy(state, queries[wrong], truth[wrong]) == 1
    assert accuracy(state, queries, truth) > accuracy(before, queries, truth) - 0.01

    kept = wrong[:5]
    revised = revise_session(state, torch.cat([x, queries[kept]]), torch.cat([y, truth[kept]])).state
    assert accuracy(revised, queries[kept], truth[kept]) == 1
    assert (revised.looks.means @ normalize(queries[wrong[5:]]).T).max() < 0.99


def test_a_photo_moved_by_hand_is_answered_with_its_new_class(world):
    x, y = world(range(6), 200)
    state = run_session(None, x, y).state
    for label in (3, 4):
        y = y.index_fill(0, torch.tensor([0]), label)
        state = revise_session(state, x, y, corrected=[0]).state
        assert accuracy(state, x[:1], label) == 1


@pytest.mark.parametrize("as_correction", [False, True])
def test_a_misfiled_shot_does_not_take_the_photos_of_its_true_class(world, as_correction):
    """The shots of each class are nearly copies, as a fixed camera's are."""
    close = {"dimension": 96, "spread": 0.1}
    state = run_session(None, *world(range(3), 5, **close)).state
    x, y = world([3], 4, **close)
    misfiled = world([0], 1, seed=1, **close)[0]
    if as_correction:
        state = run_session(run_session(state, x, y).state, misfiled, y[:1]).state
        assert accuracy(state, misfiled, 3) == 1
    else:
        state = run_session(state, torch.cat([x, misfiled]), y[:1].repeat(5)).state
    assert accuracy(state, *world([0], 30, seed=2, **close)) > 0.8
