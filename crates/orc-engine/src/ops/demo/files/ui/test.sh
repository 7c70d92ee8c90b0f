#!/bin/sh
# Runs every file in tests/ against the functions in lib/.
# shellcheck source=/dev/null
set -u
cd "$(dirname "$0")" || exit
passed=0 failed=0

# expect NAME WANTED GOT
expect() {
    if [ "$2" = "$3" ]; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        printf 'FAIL %s: wanted "%s", got "%s"\n' "$1" "$2" "$3"
    fi
}

for file in lib/*.sh tests/*.sh; do . "./$file"; done
echo "$passed passed, $failed failed"
[ "$failed" -eq 0 ]
