"""Classes without labels: cutting the graph of nearest neighbours where it is thinnest."""

import warnings

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans
from torch import Tensor
from torch.nn import functional as F

NEIGHBOURS = 10


def nearest(vectors: Tensor, among: Tensor, count: int = NEIGHBOURS) -> Tensor:
    """(vectors, count): the rows of `among` with the highest cosine to each vector, nearest first."""
    known, count = F.normalize(among.float(), dim=1).T, min(count, len(among))
    return torch.cat(
        [(chunk.float() @ known).topk(count).indices for chunk in vectors.split(256)]
    ).cpu()


def neighbours_of(vectors: Tensor) -> Tensor:
    """`nearest` within one set, less the very nearest, which is the vector itself."""
    return nearest(vectors, vectors, NEIGHBOURS + 1)[:, 1:]


def linked(neighbours: Tensor) -> sparse.csr_array:
    """The symmetric graph of neighbours. A mutual link counts twice."""
    count, each = neighbours.shape
    links = sparse.csr_array(
        (np.ones(count * each), neighbours.flatten().numpy(), each * np.arange(count + 1))
    )
    links.resize(count, count)
    return links + links.T


def smoothed(neighbours: Tensor, found: Tensor, rounds: int = 6, steps: int = 3) -> Tensor:
    """Clusters with shorter borders: in each round a point joins the one where most of its short random walks end."""
    links = linked(neighbours)
    walk = sparse.diags_array(1 / links.sum(axis=1)) @ links
    for _ in range(rounds):
        shares = F.one_hot(found).double().numpy()
        for _ in range(steps):
            shares = walk @ shares
        found = torch.from_numpy(shares.argmax(axis=1))
    return found


def leading_vectors(graph: sparse.csr_array, count: int, seed: int) -> np.ndarray:
    """The eigenvectors of the largest eigenvalues. An island of under a tenth of a cluster's size gets none.

    Each island is solved alone, because they all share the eigenvalue 1, and ARPACK would miss its repeats.
    """
    islands = connected_components(graph, directed=False)[1]
    sizes, values, vectors = np.bincount(islands), [], []
    for island in np.flatnonzero(sizes >= min(len(islands) / count / 10, sizes.max())):
        members = np.flatnonzero(islands == island)
        block = graph if len(sizes) == 1 else graph[members][:, members]
        start = np.random.RandomState(seed).randn(len(members))
        found, inside = eigsh(block, min(count, len(members) - 1), which="LA", v0=start, tol=1e-5)
        values.append(found)
        vectors.append(np.zeros((len(islands), len(found))))
        vectors[-1][members] = inside
    return np.hstack(vectors)[:, np.concatenate(values).argsort(kind="stable")[-count:]]


def cut_graph(neighbours: Tensor, clusters: int, seed: int) -> Tensor:
    """A cluster for each row of `neighbours`, by spectral clustering (Ng, Jordan and Weiss).

    Rows of the eigenvectors are scaled to unit length, which scikit-learn's version does not do.
    """
    if (count := len(neighbours)) <= clusters:
        raise ValueError(
            f"finding {clusters} classes needs more than {clusters} images, but there are {count}"
        )
    links = linked(neighbours)
    scale = sparse.diags_array(links.sum(axis=1) ** -0.5)
    places = F.normalize(
        torch.from_numpy(leading_vectors(scale @ links @ scale, clusters, seed)), dim=1
    ).numpy()
    with warnings.catch_warnings(
        action="ignore"
    ):  # copies of one image give fewer distinct points than clusters
        return torch.from_numpy(
            KMeans(clusters, n_init=10, random_state=seed).fit_predict(places)
        ).long()
