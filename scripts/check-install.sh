#!/usr/bin/env bash
# Installs a wheel, and then the committed HEAD by its git URL, into a new environment, and runs the demo
# from each outside the checkout. Usage: check-install.sh PYTHON [DEMO FLAGS]
set -euo pipefail
python=$1
shift
checkout=$(git rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$python" -m build --outdir "$scratch/dist" "$checkout" >/dev/null
"$python" -m venv "$scratch/env"
cd "$scratch"
for source in dist/*.whl "git+file://$checkout"; do
    echo "Installing $source"
    env/bin/python -m pip install --quiet -c "$checkout/constraints.txt" "$source"
    env/bin/latentune demo --force "$@"
    env/bin/python -m pip uninstall --quiet --yes latentune
done
