#!/bin/sh
# Runs every file in tests/ against the functions in lib/, and lists the results in results.tap.
# shellcheck source=/dev/null
set -u
cd "$(dirname "$0")" || exit
passed=0 failed=0
: >results.tap

# expect NAME WANTED GOT
expect() {
    if [ "$2" = "$3" ]; then
        passed=$((passed + 1))
        echo "ok - $1" >>results.tap
    else
        failed=$((failed + 1))
        printf 'FAIL %s: wanted "%s", got "%s"\n' "$1" "$2" "$3"
        printf 'not ok - %s\n# wanted "%s", got "%s"\n' "$1" "$2" "$(echo "$3" | xargs)" >>results.tap
    fi
}

for file in lib/*.sh tests/*.sh; do . "./$file"; done
echo "1..$((passed + failed))" >>results.tap
echo "$passed passed, $failed failed"
[ "$failed" -eq 0 ]
