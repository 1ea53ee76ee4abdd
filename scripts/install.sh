#!/bin/sh
# Makes .venv and installs the project into it, with the extras and a dependency group if one is named.
# Does nothing if that was done for this pyproject.toml. Set PYTHON to choose the interpreter.
set -eu
cd "$(dirname "$0")/.."
installed=.venv/installed-${1:-project}.toml
cmp -s pyproject.toml "$installed" && exit

python=${PYTHON:-python3}
"$python" -c 'import sys; sys.exit("mistakebound needs Python 3.11 or newer." if sys.version_info < (3, 11) else 0)'
echo "Installing into $PWD/.venv" >&2
[ -x .venv/bin/pip ] || "$python" -m venv .venv
if [ $# -eq 0 ]; then
    .venv/bin/pip install --quiet --disable-pip-version-check --editable . >&2
else
    .venv/bin/pip install --quiet --disable-pip-version-check "pip>=25.1" >&2
    .venv/bin/pip install --quiet --disable-pip-version-check --editable ".[dask,onnx]" --group "$1" >&2
fi
cp pyproject.toml "$installed"
