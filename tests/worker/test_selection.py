from gmie_service.registry.plans import Place, Plan
from gmie_service.registry.training_set import TrainingSet
from gmie_worker.evaluation import MAX_VALIDATED, choose_sample
from gmie_worker.selection import Selection, select_images

A, B, C = 101, 102, 103


def shots(classes):
    return {image: Place(class_id, "shot") for image, class_id in classes.items()}


def test_teaching_adds_only_what_the_job_brought():
    selection = select_images(
        Plan(learn_images=[3]),
        shots({1: A, 2: B, 3: C}) | {4: Place(B, "test"), 5: Place(C, "test")},
        TrainingSet({1: A}),
    )
    assert (selection.new_shots, selection.tests, selection.only_adds) == ({3: C}, {5: C}, True)


def test_after_a_rollback_later_deletions_and_moves_still_hold():
    parent = TrainingSet({1: A, 2: A, 3: A, 4: A, 5: B})
    selection = select_images(Plan(), shots({1: A, 3: B, 4: C, 5: B}), parent)
    assert selection.ledger.shots == {1: A, 3: B, 5: B}
    assert not selection.only_adds


def test_a_ledger_comes_back_as_it_was_stored():
    ledger = TrainingSet({2**60 + 5: 2**60 + 4, 2**60 + 9: 2**60 + 1}, frozenset({2**60 + 7}))
    assert TrainingSet.from_bytes(ledger.to_bytes()) == ledger
    assert TrainingSet.from_bytes(TrainingSet().to_bytes()) == TrainingSet()


def test_a_large_projects_sample_is_bounded_and_stable_and_checks_the_new_shots():
    def grown_to(count):
        learned = {2**60 + n: n // 5 for n in range(count)}
        return choose_sample(
            Selection(TrainingSet(dict(list(learned.items())[:-5])), TrainingSet(learned), {})
        )

    before, after = grown_to(50_000), grown_to(50_005)
    assert len(after.folds) <= MAX_VALIDATED
    assert [after.folds[2**60 + n] for n in range(50_000, 50_005)] == [0, 1, 2, 3, 4]
    assert len(set(before.scored.tolist()) - set(after.scored.tolist())) <= 5
