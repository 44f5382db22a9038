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
SMOOTHING_ROUNDS = 6
WALK_STEPS = 3


def nearest(vectors: Tensor, among: Tensor, count: int = NEIGHBOURS) -> Tensor:
    """(vectors, count): the rows of `among` with the highest cosine to each, nearest first."""
    count = min(count, len(among))
    known = F.normalize(among.float(), dim=1).T
    chunks = [(chunk.float() @ known).topk(count).indices for chunk in vectors.split(256)]
    return torch.cat(chunks).cpu()


def neighbours_of(vectors: Tensor) -> Tensor:
    """`nearest` within one set, less the very nearest, which is the vector itself."""
    return nearest(vectors, vectors, NEIGHBOURS + 1)[:, 1:]


def neighbour_graph(neighbours: Tensor) -> sparse.csr_array:
    """The symmetric graph that links each point to its `neighbours`. A mutual link counts twice."""
    points, each = neighbours.shape
    weights = np.ones(points * each)
    row_starts = each * np.arange(points + 1)
    links = sparse.csr_array((weights, neighbours.flatten().numpy(), row_starts))
    links.resize(points, points)
    return links + links.T


def smooth(neighbours: Tensor, clusters: Tensor) -> Tensor:
    """Shorten the borders: each point joins the cluster where most of its short walks end."""
    links = neighbour_graph(neighbours)
    walk = sparse.diags_array(1 / links.sum(axis=1)) @ links  # the chances of one random step
    for _ in range(SMOOTHING_ROUNDS):
        shares = F.one_hot(clusters).double().numpy()  # (points, clusters)
        for _ in range(WALK_STEPS):
            shares = walk @ shares
        clusters = torch.from_numpy(shares.argmax(axis=1))
    return clusters


def leading_vectors(graph: sparse.csr_array, count: int, seed: int) -> np.ndarray:
    """(points, count): the eigenvectors of the largest eigenvalues.

    Each island of the graph is solved alone, because they all share the eigenvalue 1, and ARPACK
    would miss its repeats. An island of under a tenth of a cluster's size gets no vector.
    """
    _, islands = connected_components(graph, directed=False)  # the island of each point
    points = len(islands)
    sizes = np.bincount(islands)
    least_size = min(points / count / 10, sizes.max())

    values = []
    vectors = []
    for island in np.flatnonzero(sizes >= least_size):
        members = np.flatnonzero(islands == island)
        block = graph if len(sizes) == 1 else graph[members][:, members]
        wanted = min(count, len(members) - 1)
        start = np.random.RandomState(seed).randn(len(members))
        block_values, block_vectors = eigsh(block, wanted, which="LA", v0=start, tol=1e-5)
        whole_vectors = np.zeros((points, wanted))
        whole_vectors[members] = block_vectors
        values.append(block_values)
        vectors.append(whole_vectors)
    largest = np.concatenate(values).argsort(kind="stable")[-count:]
    return np.hstack(vectors)[:, largest]


def cut_graph(neighbours: Tensor, clusters: int, seed: int) -> Tensor:
    """A cluster for each row of `neighbours`, by spectral clustering (Ng, Jordan and Weiss).

    Rows of the eigenvectors are scaled to unit length, which scikit-learn's version does not do.
    """
    if len(neighbours) <= clusters:
        raise ValueError(
            f"finding {clusters} classes needs more than {clusters} images, "
            f"but there are {len(neighbours)}"
        )
    links = neighbour_graph(neighbours)
    scale = sparse.diags_array(links.sum(axis=1) ** -0.5)
    vectors = leading_vectors(scale @ links @ scale, clusters, seed)
    places = F.normalize(torch.from_numpy(vectors), dim=1).numpy()
    # Copies of one image give fewer distinct places than clusters, and k-means warns of that.
    with warnings.catch_warnings(action="ignore"):
        labels = KMeans(clusters, n_init=10, random_state=seed).fit_predict(places)
    return torch.from_numpy(labels).long()
