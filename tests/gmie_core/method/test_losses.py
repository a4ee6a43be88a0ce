"""Identities of the manifold and its losses, in float32."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from gmie_core.method.gip import graph_information, preservation_loss
from gmie_core.method.gml import distance_loss
from gmie_core.method.grassmann import orthonormal_basis, residual, subspace_distances
from gmie_core.method.orthogonality import orthogonality_loss

seeds = st.integers(0, 2**31)
manifolds = given(seed=seeds, d=st.integers(12, 400), p=st.integers(1, 5))


def random(seed, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def subspace_distance(first, second):
    """For every pair of bases [a, d, p] and [b, d, q], as [a, b]."""
    bases = [*first, *second]
    owners = torch.arange(len(bases)).repeat_interleave(torch.tensor([basis.shape[1] for basis in bases]))
    rows, others = torch.arange(len(bases)).split([len(first), len(second)])
    return subspace_distances(torch.cat(bases, 1).T, owners, rows, others.expand(len(first), -1))


def close(actual, expected):
    assert_close(
        actual, torch.as_tensor(expected, dtype=torch.float32).expand_as(actual), atol=2e-5, rtol=1e-4
    )


@manifolds
def test_a_basis_is_orthonormal_and_spans_its_pattern(seed, d, p):
    patterns = random(seed, 3, d, p)
    bases = orthonormal_basis(patterns)
    close(bases.mT @ bases, torch.eye(p))
    close(residual(patterns[..., -1], bases), 0)
    close(bases[..., :1], orthonormal_basis(patterns[..., :1]))


@manifolds
def test_the_distance_is_eq_6_as_printed_and_symmetric(seed, d, p):
    x = orthonormal_basis(random(seed, 3, d, p))
    distances = subspace_distance(x, x)
    outside = x[0] - x[1] @ (x[1].T @ x[0])
    close(distances[0, 1], torch.linalg.matrix_norm(outside.T @ outside))
    close(distances, distances.T)
    assert distances[0, 1] > 0.01


@manifolds
def test_the_distance_ignores_the_basis_and_is_zero_for_equal_subspaces(seed, d, p):
    x = orthonormal_basis(random(seed, 3, d, p))
    turned = -x @ torch.linalg.qr(random(seed + 1, 3, p, p)).Q
    close(subspace_distance(x, turned), subspace_distance(x, x))
    close(subspace_distance(x, turned).diagonal(), 0)


@pytest.mark.parametrize("p", [1, 3])
def test_orthogonal_subspaces_are_farthest_apart(p):
    axes = torch.eye(8)[None]
    close(subspace_distance(axes[..., :p], axes[..., -p:]), math.sqrt(p))


@manifolds
def test_of_unequal_subspaces_the_smaller_is_measured_against_the_larger(seed, d, p):
    small, large = orthonormal_basis(random(seed, 1, d, p)), orthonormal_basis(random(seed + 1, 1, d, p + 2))
    outside = small[0] - large[0] @ (large[0].T @ small[0])
    close(subspace_distance(small, large), torch.linalg.matrix_norm(outside.T @ outside))
    close(subspace_distance(large, small), subspace_distance(small, large))
    close(subspace_distance(large, large @ random(seed, p + 2, p)), 0)


@given(angle=st.floats(0, math.pi), length=st.floats(0.01, 100))
def test_the_distance_loss_of_a_line_is_the_sine_at_any_length(angle, length):
    feature = length * torch.tensor([[math.cos(angle), math.sin(angle)]])
    close(distance_loss(feature, torch.tensor([[[1.0], [0.0]]])), math.sin(angle))


@manifolds
def test_the_distance_loss_is_positive_and_falls_along_its_gradient(seed, d, p):
    features, patterns = random(seed, 6, d), random(seed + 1, 6, d, p).requires_grad_()
    loss = distance_loss(features, orthonormal_basis(patterns))
    loss.backward()
    assert 0 < distance_loss(features, orthonormal_basis(patterns - 5 * patterns.grad)) < loss


def test_the_distance_loss_has_a_finite_gradient_inside_the_subspace():
    patterns = torch.eye(3)[:1, :, None].requires_grad_()
    distance_loss(torch.eye(3)[:1], orthonormal_basis(patterns)).backward()
    assert patterns.grad.isfinite().all()


@given(seed=seeds, rows=st.integers(2, 30), columns=st.integers(2, 30))
def test_the_orthogonality_loss_is_the_spectral_norm_on_the_smaller_gram_matrix(seed, rows, columns):
    matrix = random(seed, rows, columns)
    exact = (torch.linalg.svdvals(matrix).square() - 1).abs().max()
    assert 0.98 * exact < orthogonality_loss(matrix, iterations=200) < 1.001 * exact
    assert 0 < orthogonality_loss(matrix) < 1.001 * exact


@manifolds
def test_the_orthogonality_loss_is_zero_for_orthonormal_rows_or_columns(seed, d, p):
    basis = orthonormal_basis(random(seed, d, p))
    close(orthogonality_loss(basis), 0)
    close(orthogonality_loss(basis.T), 0)


@given(seed=seeds)
def test_the_orthogonality_loss_falls_along_its_gradient(seed):
    matrix = random(seed, 8, 20).requires_grad_()
    loss = orthogonality_loss(matrix)
    loss.backward()
    assert orthogonality_loss(matrix - 0.01 * matrix.grad) < loss


@given(seed=seeds, classes=st.integers(3, 30))
def test_a_graph_shares_most_information_with_itself(seed, classes):
    graph = random(seed, classes, 8).sigmoid()
    assert 0 < graph_information(graph, graph) <= math.log(classes)
    assert graph_information(graph.roll(1, 0), graph) < 0


@given(seed=seeds, classes=st.integers(3, 30))
def test_the_preservation_loss_is_positive_and_leads_back_to_the_previous_graph(seed, classes):
    previous = random(seed, classes, 8).sigmoid()
    current = previous.roll(1, 0).requires_grad_()
    loss = preservation_loss(current, previous)
    loss.backward()
    stepped = current - 0.01 * current.grad / current.grad.norm()
    assert 0 < preservation_loss(stepped, previous) < loss
    assert (stepped - previous).norm() < (current - previous).norm()
