import math
from dataclasses import astuple

import pytest
import torch

from gmie_core.protocol.metrics import Estimate, Scores, Summary, confusion, score
from gmie_core.protocol.published import PUBLISHED


def summary_of(*curves):
    return Summary([[Scores(accuracy, 0, 0, 0, 0) for accuracy in curve] for curve in curves])


def test_a_new_image_taken_for_a_base_class_counts_against_the_new_classes():
    scores = score(torch.tensor([7, 7, 7, 7, 3, 7]), torch.tensor([7, 7, 7, 7, 3, 3]), torch.tensor([7]))
    assert astuple(scores) == pytest.approx((500 / 6, 100, 50, 200 / 3, 75))


def test_the_base_session_has_no_new_accuracy():
    scores = score(torch.tensor([1]), torch.tensor([1]), torch.tensor([1]))
    assert math.isnan(scores.new)
    assert math.isnan(scores.harmonic)


def test_confusion_rows_are_true_classes_in_the_order_of_teaching():
    counts = confusion(torch.tensor([2, 2, 9]), torch.tensor([9, 2, 9]), torch.tensor([9, 2]))
    assert counts.tolist() == [[1, 1], [0, 1]]


@pytest.mark.parametrize(
    ("dataset", "average", "retention"),
    [("cifar100", 64.36, 69.90), ("miniimagenet", 62.83, 69.92), ("cub200", 67.62, 76.35)],
)
def test_avg_and_kr_reproduce_the_papers_own(dataset, average, retention):
    summary = summary_of(PUBLISHED[dataset]["Paper"])
    assert summary.average.mean == pytest.approx(average, abs=0.011)
    assert summary.retention.mean == pytest.approx(retention, abs=0.011)


def test_a_lead_is_paired_by_seed():
    ours = summary_of([80, 50], [80, 70])
    assert ours.final() == Estimate(60, 10)
    assert ours.lead_over(summary_of([80, 47], [80, 67])) == Estimate(3, 0)
