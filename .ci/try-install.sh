#!/usr/bin/env bash
# Usage: try-install.sh PACKAGE IVLAB
# Installs a wheel, a source distribution or a git+ address into a fresh environment outside the checkout. The demo's
# scores from Python and from the installed command must equal those of the program IVLAB.
set -euo pipefail

program=$(realpath "$2")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
"${PYTHON:-python3}" -m venv "$folder/venv"
"$folder/venv/bin/pip" install --quiet --disable-pip-version-check "$1"

cd "$folder"
unset IVLAB_CACHE PYTHONPATH
"$program" eval --out expected --cache cache-1 >/dev/null
venv/bin/ivlab eval --out command --cache cache-2 >/dev/null
venv/bin/python -c 'import ivlab; print(ivlab.run("demo", out="python", cache="cache-3", quiet=True))'
diff --recursive --brief expected/scores command/scores
diff --recursive --brief expected/scores python/scores
echo "the scores of $1 are the program's"
