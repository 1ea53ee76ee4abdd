#!/bin/sh
# Installs mistakebound into .venv and runs it: `study`, or the given arguments.
set -eu
root=$(cd "$(dirname "$0")" && pwd)
"$root/scripts/install.sh"
[ $# -gt 0 ] || set -- study
exec "$root/scripts/python.sh" -P -m mistakebound "$@"
