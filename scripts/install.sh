#!/bin/sh
# Makes .venv and installs the project into it, with the extras and a dependency group if one is named.
# Does nothing if that was done for this pyproject.toml. Set PYTHON to choose the interpreter.
set -eu
cd "$(dirname "$0")/.."
installed=.venv/installed-${1:-project}.toml
cmp -s pyproject.toml "$installed" && exit

python=${PYTHON:-$(command -v python3 || echo python)}
"$python" -c 'import sys; sys.exit("mistakebound needs Python 3.11 or newer." if sys.version_info < (3, 11) else 0)'
echo "Installing into $PWD/.venv" >&2
scripts/python.sh -m pip --version >/dev/null 2>&1 || "$python" -m venv .venv

# Where Numba's newest release has no wheel, an older one that has is better than compiling LLVM.
pip_install() { scripts/python.sh -m pip install --quiet --disable-pip-version-check --prefer-binary "$@" >&2; }
if [ $# -eq 0 ]; then
    pip_install --editable .
else
    pip_install "pip>=25.1"
    pip_install --editable ".[dask,onnx]" --group "$1"
fi
cp pyproject.toml "$installed"
