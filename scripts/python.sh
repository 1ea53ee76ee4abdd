#!/bin/sh
# Runs the Python of .venv, which Windows keeps in Scripts and not in bin.
venv=$(dirname "$0")/../.venv
[ -d "$venv/Scripts" ] && exec "$venv/Scripts/python" "$@"
exec "$venv/bin/python" "$@"
