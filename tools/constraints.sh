#!/usr/bin/env bash
# Write the constraints files again from pyproject.toml: `make constraints`.
# The pins hold for every supported Python and system. torch stays at the version that it has.
set -euo pipefail
cd "$(dirname "$0")/.."

inputs=$(mktemp)
trap 'rm -f "$inputs"' EXIT
{ grep '^torch==' constraints.txt; echo hatchling; echo editables; } >"$inputs"
# resemblyzer needs typing. Its later releases are for Python below 3.5, which only pip enforces.
echo 'typing<3.10' >>"$inputs"
pins=$(uv pip compile pyproject.toml "$inputs" --extra dev --universal --python-version 3.11 \
    --fork-strategy fewest --no-header --no-annotate --quiet)

of_torch='^(torch|torchaudio|triton|nvidia-.*|cuda-.*|fsspec|mpmath|networkx|setuptools|sympy)=='
{
    echo "# Written by \`make constraints\`. Everything but torch and what its version decides."
    grep -Ev "$of_torch" <<<"$pins"
} >constraints-libraries.txt
{
    echo "# Written by \`make constraints\`. Every version that \`make install\` uses."
    echo "-c constraints-libraries.txt"
    grep -E "$of_torch" <<<"$pins"
} >constraints.txt
