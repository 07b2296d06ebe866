"""Clusters handwritten digits by k-means on a linalgd server, then quantises unseen ones.

The images cross the wire once. Each iteration is one round trip, in which only the centres travel.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import linalgd

Array = NDArray[np.float32]

DATA = Path(__file__).parent / "data" / "digits.csv"


def move_centres(client: linalgd.Client, images: linalgd.Handle, centres: Array) -> Array:
    """Moves each centre to the mean of the images nearest to it, if there are any."""
    job = client.job()
    labels, _ = job.nearest(images, centres)
    # A row for each image and a column for each centre: 1 where the image belongs, else 0.
    elsewhere = job.cast(job.subtract(labels, np.arange(len(centres))), "bool")
    members = job.subtract(1, job.cast(elsewhere, "float32"))
    totals, counts = job.run(job.matmul(members, images, trans_a=True), job.sum(members, axis=0))
    moved = centres.copy()
    np.divide(totals, counts[:, None], out=moved, where=counts[:, None] > 0)
    return moved


def kmeans(client: linalgd.Client, images: Array, centres: Array, iterations: int = 300) -> Array:
    """Lloyd's algorithm, from the centres given until they stop moving."""
    resident = client.put(images)
    for _ in range(iterations):
        previous, centres = centres, move_centres(client, resident, centres)
        if np.array_equal(centres, previous):
            break
    return centres


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="127.0.0.1:50051", help="the server's gRPC address")
    options = parser.parse_args()

    images = np.loadtxt(DATA, np.float32, delimiter=",", usecols=range(64))
    training, unseen = images[:500], images[500:]
    with linalgd.connect(options.server) as client:
        for size in (4, 16, 64):
            # Every caller that quantises with this codebook shares the server's passes over it.
            codebook = client.put(kmeans(client, training, training[:size]))
            codes, squared_errors = client.nearest(unseen, codebook)
            error = np.sqrt(squared_errors.sum() / unseen.size)
            print(f"{size} centres: RMS error {error:.2f} of 16, first codes", *codes[:8, 0])


if __name__ == "__main__":
    main()
