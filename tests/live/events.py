"""Made-up events, and a model's whole state as bytes."""

import numpy as np

from mistakebound import save

WORDS = {"no": "dull slow grey flat", "yes": "keen quick bright warm", "maybe": "odd vague mixed fair"}


def events(n, seed=0, labels=("no", "yes")):
    """Rows and labels. Later rows bring categories that earlier ones lack, and some lack a key."""
    rng, rows, ys = np.random.default_rng(seed), [], []
    for i in range(n):
        k = int(rng.integers(len(labels)))
        row = {
            "size": 1_000 + 50 * float(rng.normal(2 * k)),
            "colour": f"tint{k if rng.random() < 0.8 else rng.integers(3 + i // 20)}",
            "note": " ".join(rng.choice(f"{WORDS[labels[k]]} a the of it so".split(), 5)),
            "age": int(rng.integers(90)),
        }
        rows.append({key: value for key, value in row.items() if key != "age" or i % 7 != 3})
        ys.append(labels[k])
    return rows, ys


def taught(model, rows, labels):
    for row, label in zip(rows, labels, strict=True):
        model.learn_one(row, label)
    return model


def state(model, folder):
    save(model, folder / "state.model")
    return (folder / "state.model").read_bytes()
