"""`Tagger`: a `TaggerModel` that scikit-learn can clone, search over and ask whether it is fitted."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from mistakebound.tasks.tag.model import TaggerModel


class Tagger(TaggerModel, BaseEstimator):
    """The structured perceptron (Collins, 2002): gives each token of a sentence a tag.

    Viterbi finds the best wrong tags ŷ. Where the true tags y do not beat them by `cost` for each tag that
    differs, the learner steps along `F(x, y) − F(x, ŷ)`. A sentence is a list of words, of tuples such as
    word and part of speech, or of feature dicts as in python-crfsuite. It gives no probabilities.

    Parameters
    ----------
    learner : "averaged", "pa" or "arow", which all predict with their mean weights, or "perceptron".
    max_iter : the number of epochs that `fit` runs.
    random_state : seeds the shuffling.
    cost : the gap asked for each wrong tag. By default 30 for the perceptrons, and 1 for the others.
    params : the learner's own parameters, such as `{"r": 10}` for "arow".
    shuffle : take the sentences in a new order in each epoch.

    Examples
    --------
    >>> sentences = [["Ada", "Byron", "wrote"], ["we", "met", "Alan"]]
    >>> tagger = Tagger().fit(sentences, [["B-PER", "I-PER", "O"], ["O", "O", "B-PER"]])
    >>> tagger.predict([["we", "met", "Grace"]])
    [['O', 'O', 'B-PER']]
    """

    _unfitted = NotFittedError
    __repr__ = BaseEstimator.__repr__

    def __sklearn_is_fitted__(self) -> bool:
        return self._chain is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.input_tags.two_d_array = True, False
        return tags
