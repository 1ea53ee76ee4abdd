#!/bin/sh
# Installs mistakebound with its extras into .venv and runs the tests. Arguments go to pytest.
set -eu
cd "$(dirname "$0")"
scripts/install.sh test
exec scripts/python.sh -m pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder "$@"
