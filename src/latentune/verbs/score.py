"""`score`."""

from collections.abc import Sequence

from latentune.errors import LatentuneError, some_of
from latentune.files import PathLike, as_path
from latentune.io.readers.arrays import open_arrays
from latentune.metrics.evaluation.factors import embedding_scores
from latentune.metrics.table import compute, parse_metrics
from latentune.options import Representation, check_at_least
from latentune.vae.embedding import Embedding, is_embedding_file

KEYS = ("codes_train", "factors_train", "codes_test", "factors_test")


def score(
    codes: Embedding | PathLike,
    *,
    metrics: Sequence[str] | str | None = None,
    representation: Representation = "mean",
    seed: int = 0,
) -> dict[str, float]:
    """Disentanglement metrics of codes from any model.

    Args:
        codes: What `embed` gave, or an .npz with `codes_train` (N, d), `factors_train` (N, K), `codes_test` and
            `factors_test`.
        metrics: Names from `latentune.metrics`. By default, all that the data allow.
        representation: Score each posterior's `mean`, or a `sample` of it.
        seed: Of the random draws.

    Example:
        >>> factors = np.indices((10, 10, 10)).reshape(3, -1).T
        >>> np.savez("codes.npz", codes_train=factors * 0.5, factors_train=factors)
        >>> round(lt.score("codes.npz", metrics="mig")["mig"], 2)
        1.0
    """
    check_at_least(0, seed=seed)
    if isinstance(codes, Embedding):
        return embedding_scores(codes, metrics, representation, seed)
    if is_embedding_file(codes):
        return embedding_scores(Embedding.load(codes), metrics, representation, seed)
    layout = f"Give the .npz that `latentune embed` wrote, or one with the keys {', '.join(KEYS)}."
    if as_path(codes).suffix.lower() != ".npz" or not as_path(codes).is_file():
        raise LatentuneError(f"There is no .npz file {codes}. {layout}")
    if representation != "mean":
        raise LatentuneError(f"{codes} holds codes, not posteriors, so there is nothing to sample from.")
    with open_arrays(as_path(codes)) as stored:
        present = tuple(key for key in KEYS if key in stored)
        if present not in (KEYS[:1], KEYS[:2], KEYS):
            raise LatentuneError(f"{codes} has the keys {some_of(stored)}. {layout}")
        arrays = [stored[key] for key in present]
    return compute(arrays, parse_metrics(metrics))
