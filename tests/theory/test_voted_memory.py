import subprocess
import sys

# In a process of its own, whose peak is not that of earlier tests.
PROGRAM = """
import re, sys
from pathlib import Path
from mistakebound import VotedPerceptron, load_idx

def read(part):
    images = load_idx(f"{sys.argv[1]}/{part}-images-idx3-ubyte.gz")
    return images.reshape(len(images), -1), load_idx(f"{sys.argv[1]}/{part}-labels-idx1-ubyte.gz") % 2 == 0

accuracy = VotedPerceptron(max_iter=10).fit(*read("train")).score(*read("t10k"))
print(accuracy, re.search(r"VmHWM:\\s*(\\d+) kB", Path("/proc/self/status").read_text())[1])
"""


def test_the_voted_perceptron_learns_and_predicts_fashion_mnist_in_1_gb(fashion_folder):
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, fashion_folder], text=True)
    accuracy, peak_kilobytes = map(float, printed.split())
    assert accuracy > 0.95
    assert peak_kilobytes * 1024 < 1e9
