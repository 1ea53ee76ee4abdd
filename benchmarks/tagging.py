"""The tagger beside python-crfsuite's averaged perceptron: equal features, and ten epochs each.

It needs conll2000/, ewt/ and spanish/ in $MISTAKEBOUND_DATA/tagging, each with train and test files that
end in .conll.gz or .conllu.gz. CRFsuite is slow enough to be run once, whatever the rounds.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import crfsuite_tagger
import numpy as np
import pycrfsuite
from race import duration, print_row, process, times
from seqeval.metrics import accuracy_score, f1_score
from streams import MEGABYTE

from mistakebound import Tagger, load
from mistakebound.tasks.tag.features import features_of, templates_for

CORPORA = {"conll2000": f1_score, "ewt": accuracy_score, "ewt XPOS": accuracy_score, "spanish": f1_score}


def tagging(rounds, corpora=CORPORA):
    for name in corpora:
        folder = Path(os.environ.get("MISTAKEBOUND_DATA", ""), "tagging", name.split()[0])
        if not folder.is_dir():
            raise SystemExit(__doc__)
        with tempfile.TemporaryDirectory() as scratch:
            files = (next(folder.glob(f"{part}.conll*")) for part in ("train", "test"))
            _compare(name, *files, Path(scratch), rounds)


def _compare(name, train, test, scratch, rounds):
    target = "XPOS" if name.endswith("XPOS") else "UPOS"
    training = ["-m", "mistakebound", "train", *(["--target", target] if ".conllu" in train.name else [])]
    X, y = zip(*crfsuite_tagger.read(train, target), strict=True)
    templates, ours, theirs = templates_for(len(X[0][0])), scratch / "ours", scratch / "theirs"
    dicts = [crfsuite_tagger.features(sentence, templates) for sentence in X]
    _check_equal(X[:500], dicts[:500])

    command = process("", *training, train, "--model", ours)
    peak = command.peak()  # This run also fills the compiler's cache.
    Tagger().fit(dicts[:10], y[:10])
    whole, fit = (
        statistics.median(timeit.repeat(run, "gc.enable()", number=1, repeat=rounds))
        for run in (command.run, lambda: Tagger().fit(dicts, y))
    )
    start = time.perf_counter()
    arguments = [sys.executable, crfsuite_tagger.__file__, train, target, theirs, *templates]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as peer:
        their_fit, their_whole = float(peer.stdout.readline()), time.perf_counter() - start

    X, y = map(list, zip(*crfsuite_tagger.read(test, target), strict=True))
    measure, crfsuite = CORPORA[name], pycrfsuite.Tagger()
    with crfsuite.open(str(theirs)):
        their_score = measure(y, [crfsuite.tag(crfsuite_tagger.features(each, templates)) for each in X])
    sizes = [f"{path.stat().st_size / MEGABYTE:.1f}" for path in (ours, theirs)]
    tenfold = process("", *training, *[train] * 10, "--model", ours, "--epochs", 1).peak()
    print_row(
        {
            "Corpus": f"{name}, {'F1' if measure is f1_score else 'accuracy'}",
            "Ours": f"{measure(y, load(ours).predict(X)):.4f}",
            "CRFsuite": f"{their_score:.4f}",
            "File to model": f"{duration(whole)}, {times(their_whole / whole)}",
            "`fit` on dicts": f"{duration(fit)}, {times(their_fit / fit)}",
            "Model MB: ours, theirs": ", ".join(sizes),
            "Peak MB: once, ten copies": f"{peak / MEGABYTE:.0f}, {tenfold / MEGABYTE:.0f}",
        }
    )


def _check_equal(sentences, dicts):
    ours = features_of(sentences)
    names = np.array(ours.names(np.arange(len(ours.keys))), object)
    theirs = [f"{key}={value}" for sentence in dicts for token in sentence for key, value in token.items()]
    if names[ours.tokens.features].tolist() != theirs:
        raise SystemExit("CRFsuite's features differ from the built-in ones.")
