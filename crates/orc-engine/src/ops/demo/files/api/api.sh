#!/bin/sh
# Prints the bill for the items named as arguments.
# shellcheck source=/dev/null
for file in "$(dirname "$0")"/lib/*.sh; do . "$file"; done
bill "$@"
