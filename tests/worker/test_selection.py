from gmie_service.registry.plans import Move, Place, Plan
from gmie_service.registry.training_set import TrainingSet
from gmie_worker.selection import places_after, select_images

A, B, C = 101, 102, 103


def shots(classes):
    return {image: Place(class_id, "shot") for image, class_id in classes.items()}


def select(plan, stored, parent, merged=None):
    texts = dict.fromkeys((A, B, C), 0)
    return select_images(plan, places_after(plan, stored), parent, (merged or {}) | plan.merges, texts)


def test_teaching_adds_only_what_the_job_brought():
    selection = select(
        Plan(learn_images=[3]),
        shots({1: A, 2: B, 3: C}) | {4: Place(B, "test"), 5: Place(C, "test"), 6: Place(None, "negative")},
        TrainingSet({1: A}),
    )
    assert (selection.new_shots, selection.tests, selection.only_adds) == ({3: C}, {5: C}, True)
    assert not selection.training_set.negatives


def test_after_a_rollback_later_deletions_and_moves_still_hold():
    parent = TrainingSet({1: A, 2: A, 3: A, 4: A, 5: B})
    selection = select(Plan(), shots({1: A, 3: B, 4: C, 5: B}), parent)
    assert selection.training_set.shots == {1: A, 3: B, 5: B}
    assert not selection.only_adds


def test_a_merge_leaves_the_rolled_back_shots_of_both_classes_unused():
    selection = select(Plan(merges={A: B}), shots({1: A, 2: B, 3: A, 4: B}), TrainingSet({1: A, 2: B}))
    assert selection.training_set.shots == {1: B, 2: B}


def test_shots_that_were_merged_into_a_newer_class_follow_it_without_its_own():
    selection = select(Plan(), shots({1: C, 2: B, 3: C}), TrainingSet({1: A, 2: B}), merged={A: C})
    assert selection.training_set.shots == {1: C, 2: B}


def test_a_class_whose_learned_shots_are_gone_is_kept_by_its_unused_ones():
    selection = select(Plan(delete_images=[1]), shots({1: A, 2: B, 3: A, 4: B}), TrainingSet({1: A, 2: B}))
    assert (selection.training_set.shots, selection.refilled) == ({2: B, 3: A}, {A})


def test_a_move_changes_only_what_it_names():
    plan = Plan(moves={1: Move(None, "test"), 2: Move(B, None), 3: Move(B, None)})
    stored = {1: Place(C, "shot"), 2: Place(A, "test"), 3: Place(None, "negative")}
    assert places_after(plan, stored) == {1: Place(C, "test"), 2: Place(B, "test"), 3: Place(B, "shot")}


def test_a_training_set_comes_back_as_it_was_stored():
    start = 2**60
    learned = TrainingSet(
        {start + 5: start + 4, start + 9: start + 1},
        frozenset({start + 7}),
        frozenset({start + 9}),
        {start + 1: 2**32 - 1, start + 4: 7},
    )
    assert TrainingSet.from_bytes(learned.to_bytes()) == learned
    assert TrainingSet.from_bytes(TrainingSet().to_bytes()) == TrainingSet()
