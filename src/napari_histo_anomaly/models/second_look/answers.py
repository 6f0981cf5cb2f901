"""How an encoder's tokens become the second look's answers, and how those join the first pass's."""

from dataclasses import dataclass

import numpy as np

from napari_histo_anomaly.models.card import SecondLookCard

TUMOUR, STROMA = 0, 1
"""A head's outputs: tumour cells, and the fibrous tissue that tumour induces. A head that only judges has the first."""
TELLING_SHARE = 0.25
"""A patch is as much like tumour as this share of the tokens in its middle, the likeliest ones."""
_SURE_LOGITS = (3.0, 4.0)
"""Between these logits, which are probabilities of 0.95 and 0.98, an adaptation loses its say."""


@dataclass(frozen=True, eq=False)
class Head:
    """The last layer of a second look. It takes tokens with their features along the last axis."""

    weights: np.ndarray
    """For each output, the weight of each feature and then the bias."""
    adaptation: np.ndarray | None = None
    """What it has learnt from verdicts: the same for a term that is added to the tumour logit."""

    def logits(self, tokens: np.ndarray) -> np.ndarray:
        """Compute every output of every token, with the outputs first."""
        return self.logits_from(np.stack([_linear(tokens, row) for row in self.terms]))

    @property
    def terms(self) -> np.ndarray:
        """Its weights, followed by any adaptation's. A GPU applies these, and hands the result to `logits_from`."""
        return self.weights if self.adaptation is None else np.vstack([self.weights, self.adaptation])

    def logits_from(self, terms: np.ndarray) -> np.ndarray:
        """Turn the results of `terms` into logits, adding the adaptation where it has a say."""
        logits = terms[: len(self.weights)]
        if self.adaptation is not None:
            logits[TUMOUR] += np.interp(terms[TUMOUR], _SURE_LOGITS, (1, 0)) * terms[-1]
        return logits

    def adaptability(self, tokens: np.ndarray) -> np.ndarray:
        """Rate how much verdicts may change each token. It is 0 for sure tumour, which no verdicts can make it miss."""
        return np.interp(_linear(tokens, self.weights[TUMOUR]), _SURE_LOGITS, (1, 0))


def middle_span(side: int) -> slice:
    """Give the rows or columns of tokens in the middle third of a patch, to which a patch's label refers."""
    margin = min(round(side / 3), (side - 1) // 2)
    return slice(margin, side - margin)


def middle_token(tokens: np.ndarray, head: Head, share: float = TELLING_SHARE) -> np.ndarray:
    """Sum up a patch of rows x columns x features in one token: the mean of the likeliest in its middle."""
    middle = tokens[middle_span(len(tokens)), middle_span(len(tokens))].reshape(-1, tokens.shape[-1])
    likeliest = np.argsort(-head.logits(middle)[TUMOUR])
    return middle[likeliest[: max(1, round(share * len(middle)))]].mean(axis=0)


def chain_probability(card: SecondLookCard, first_pass: np.ndarray, second_look: np.ndarray) -> np.ndarray:
    """Combine both networks' answers. The first pass keeps a share, so a low threshold shows what was dismissed."""
    kept = (1 - card.share) * first_pass
    return np.maximum(second_look, kept) if card.outlines else card.share * second_look + kept


def _linear(tokens: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # A matrix product would start BLAS's threads, beside the scan's own.
    return np.einsum("...f,f->...", tokens, weights[:-1]) + weights[-1]
