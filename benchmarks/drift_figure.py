"""Draws the README's picture: a trained model that learns on through Elec2, beside the same model frozen.

python benchmarks/drift_figure.py docs/images/drift.svg

The data is under $MISTAKEBOUND_DATA.
"""

import sys

import matplotlib as mpl
import pandas as pd
from datasets import data_file
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mistakebound import train

ROWS_IN_A_WEEK = 7 * 48
WINDOW = 2 * ROWS_IN_A_WEEK
COLOURS = "#0072b2", "#8c8c8c", "#b35900"


def right_answers():
    """Whether each model was right about each row of the second half, having been trained on the first."""
    frame = pd.read_csv(data_file("streams/elec.csv.gz"))
    known, target = len(frame) // 2, frame.columns[-1]
    model = train(frame[:known], target=target)
    rows, labels = frame[known:].drop(columns=target).to_dict("records"), frame[target][known:].to_numpy()
    frozen, learning = model.predict(rows), []
    for row, label in zip(rows, labels.tolist(), strict=True):
        learning.append(model.predict_one(row))
        model.learn_one(row, label)
    last_labels = frame[target][known - 1 : -1].to_numpy()
    answers = {"Learning on": learning, "Last label": last_labels, "Frozen": frozen}
    return pd.DataFrame({name: labels == each for name, each in answers.items()})


def draw(right, path):
    accuracy = right.rolling(WINDOW).mean().dropna()[:: ROWS_IN_A_WEEK // 7]
    weeks = accuracy.index / ROWS_IN_A_WEEK
    figure = Figure(figsize=(7.5, 2.9), layout="constrained")
    axes = figure.subplots()
    for (name, values), colour in zip(accuracy.items(), COLOURS, strict=True):
        axes.plot(weeks, values, color=colour, linewidth=1.8)
        axes.text(weeks[-1] + 0.8, values.iloc[-1], name, color=colour, va="center", weight="bold")
    axes.set(xlabel="Weeks since training", ylabel="Accuracy over two weeks", xlim=(0, weeks[-1]))
    axes.set_ylim(top=1)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e5e5e5")
    with mpl.rc_context({"svg.hashsalt": "drift"}):
        figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    right = right_answers()
    print(right.mean().to_string())
    for path in sys.argv[1:]:
        draw(right, path)
