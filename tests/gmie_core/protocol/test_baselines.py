import pytest
import torch

from gmie_core.protocol.baselines import ClassMeans, FineTuning, LogisticRegression, NearestNeighbour, Teen
from gmie_core.protocol.experiment import BASELINES


def clouds(labels, count, seed, noise=0.3):
    centres = torch.randn(100, 32, generator=torch.Generator().manual_seed(0))
    labels = torch.tensor(labels).repeat_interleave(count)
    offsets = torch.randn(len(labels), 32, generator=torch.Generator().manual_seed(seed))
    return centres[labels] + noise * offsets, labels


@pytest.mark.parametrize("name", BASELINES)
def test_every_baseline_learns_distinct_classes_with_any_ids(name):
    learner = BASELINES[name]()
    learner.learn(*clouds([40, 7, 93], 30, seed=1))
    learner.learn(*clouds([12, 3], 5, seed=2))
    embeddings, labels = clouds([3, 7, 12, 40, 93], 10, seed=3)
    assert torch.equal(learner.predict(embeddings), labels)


def test_the_nearest_neighbour_keeps_an_appearance_that_the_mean_loses():
    embeddings, labels = torch.tensor([[1.0, 0], [0, 1], [1, 0.6]]), torch.tensor([0, 0, 1])
    neighbour, means = NearestNeighbour(), ClassMeans()
    for learner in (neighbour, means):
        learner.learn(embeddings, labels)
    assert (neighbour.predict(embeddings[:1]).item(), means.predict(embeddings[:1]).item()) == (0, 1)


def test_teen_moves_a_new_mean_toward_the_similar_base_class_only():
    learner = Teen()
    learner.learn(torch.eye(3)[:2], torch.tensor([0, 1]))
    learner.learn(torch.tensor([[0.6, 0, 0.8]]), torch.tensor([2]))
    assert torch.equal(learner.patterns[:2], torch.eye(3)[:2])
    assert learner.patterns[2, 0] > 0.62
    assert learner.patterns[2, 1] < 0.01


def test_fine_tuning_does_not_protect_old_patterns():
    learner = FineTuning()
    learner.learn(torch.eye(2), torch.tensor([0, 1]))
    learner.learn(torch.tensor([[1, 0.3]]), torch.tensor([2]))
    assert learner.patterns[0, 1] < -0.02


def test_logistic_regression_does_not_let_a_large_class_drown_a_small_one():
    learner = LogisticRegression(penalty=0.1)
    learner.learn(*clouds([0, 1], 500, seed=1, noise=1.5))
    learner.learn(*clouds([2], 5, seed=2, noise=1.5))
    embeddings, labels = clouds([2], 100, seed=3, noise=1.5)
    assert (learner.predict(embeddings) == labels).float().mean() > 0.7
