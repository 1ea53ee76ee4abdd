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
from race import process
from seqeval.metrics import accuracy_score, f1_score
from streams import MEGABYTE

from mistakebound import Tagger, load
from mistakebound.tagging.features import features_of, templates_for

CORPORA = {"conll2000": f1_score, "ewt": accuracy_score, "spanish": f1_score}


def tagging(rounds, corpora=CORPORA):
    for name in corpora:
        folder = Path(os.environ.get("MISTAKEBOUND_DATA", ""), "tagging", name)
        if not folder.is_dir():
            raise SystemExit(__doc__)
        with tempfile.TemporaryDirectory() as scratch:
            files = (next(folder.glob(f"{part}.conll*")) for part in ("train", "test"))
            _compare(name, *files, Path(scratch), rounds)


def _compare(name, train, test, scratch, rounds):
    X, y = zip(*crfsuite_tagger.read(train), strict=True)
    templates, ours, theirs = templates_for(len(X[0][0])), scratch / "ours", scratch / "theirs"
    dicts = [crfsuite_tagger.features(sentence, templates) for sentence in X]
    _check_equal(X[:500], dicts[:500])

    command = process("", "-m", "mistakebound", "train", train, "--model", ours)
    peak = command.peak()  # This run also fills the compiler's cache.
    Tagger().fit(dicts[:10], y[:10])
    whole, fit = (
        statistics.median(timeit.repeat(run, "gc.enable()", number=1, repeat=rounds))
        for run in (command.run, lambda: Tagger().fit(dicts, y))
    )
    start = time.perf_counter()
    arguments = [sys.executable, crfsuite_tagger.__file__, train, theirs, *templates]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as peer:
        their_fit, their_whole = float(peer.stdout.readline()), time.perf_counter() - start

    X, y = map(list, zip(*crfsuite_tagger.read(test), strict=True))
    measure, crfsuite = CORPORA[name], pycrfsuite.Tagger()
    with crfsuite.open(str(theirs)):
        their_score = measure(y, [crfsuite.tag(crfsuite_tagger.features(each, templates)) for each in X])
    sizes = (path.stat().st_size / MEGABYTE for path in (ours, scratch / "theirs.lbfgs", theirs))
    print(f"\n{f'Tagging {name}':44}{'ours':>10}{'CRFsuite':>10}{'ratio':>8}")
    print(f"  {f'test {measure.__name__}':42}{measure(y, load(ours).predict(X)):10.4f}{their_score:10.4f}")
    for title, first, second in [
        ("file to saved model, whole process, s", whole, their_whole),
        ("fit on ready feature dicts, s", fit, their_fit),
        ("model file beside L-BFGS's, MB", next(sizes), next(sizes)),
    ]:
        print(f"  {title:42}{first:10.2f}{second:10.2f}{second / first:8.1f}")
    print(f"  (CRFsuite's averaged model, which cannot be trained further, has {next(sizes):.1f} MB.)")
    tenfold = process("", "-m", "mistakebound", "train", *[train] * 10, "--model", ours, "--epochs", 1).peak()
    print(
        f"  (Peak memory: {peak / MEGABYTE:.0f} MB; for an epoch of ten copies, {tenfold / MEGABYTE:.0f}.)",
        flush=True,
    )


def _check_equal(sentences, dicts):
    ours = features_of(sentences)
    names = np.array(ours.names(np.arange(len(ours.keys))).tobytes().decode().split("\0"), object)
    theirs = [f"{key}={value}" for sentence in dicts for token in sentence for key, value in token.items()]
    if names[ours.tokens.features].tolist() != theirs:
        raise SystemExit("CRFsuite's features differ from the built-in ones.")
