"""Classes without labels: cutting the graph of nearest neighbours where it is thinnest."""

import warnings

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans
from torch import Tensor
from torch.nn import functional as F

NEIGHBOURS = 10


def nearest(vectors: Tensor, among: Tensor, count: int = NEIGHBOURS) -> Tensor:
    """(vectors, count): the rows of `among` with the highest cosine to each vector, nearest first."""
    known, count = F.normalize(among.float(), dim=1).T, min(count, len(among))
    return torch.cat([(chunk.float() @ known).topk(count).indices for chunk in vectors.split(256)]).cpu()


def neighbours_of(vectors: Tensor) -> Tensor:
    """`nearest` within one set, less the very nearest, which is the vector itself."""
    return nearest(vectors, vectors, NEIGHBOURS + 1)[:, 1:]


def cut_graph(neighbours: Tensor, clusters: int, seed: int) -> Tensor:
    """A cluster for each row of `neighbours`, by spectral clustering (Ng, Jordan and Weiss).

    Rows of the eigenvectors are scaled to unit length, which scikit-learn's version does not do.
    """
    count, each = neighbours.shape
    if count <= clusters:
        raise ValueError(f"finding {clusters} classes needs more than {clusters} images, but there are {count}")
    links = sparse.csr_array((np.ones(count * each), neighbours.flatten().numpy(), each * np.arange(count + 1)))
    links.resize(count, count)
    links = links + links.T
    scale = sparse.diags_array(links.sum(axis=1) ** -0.5)
    start = np.random.RandomState(seed).randn(count)
    _, vectors = eigsh(scale @ links @ scale, clusters, which="LA", v0=start, tol=1e-5)
    places = F.normalize(torch.from_numpy(vectors), dim=1).numpy()
    with warnings.catch_warnings(action="ignore"):  # copies of one image give fewer distinct points than clusters
        return torch.from_numpy(KMeans(clusters, n_init=10, random_state=seed).fit_predict(places)).long()
