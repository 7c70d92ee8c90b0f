#!/bin/sh
# Prints the receipt for the bill on standard input.
# shellcheck source=/dev/null
for file in "$(dirname "$0")"/lib/*.sh; do . "$file"; done
receipt
