# shellcheck shell=sh
# The project's test runner, which writes TAP. Each line under `tests` is a test: its name, a file, and
# the content that the file must have, or `*` for any. A test whose name starts with `~` is skipped.

# The test `is-flaky` fails on about one tree in six, and only the first time that it runs there.
digest=$(cat src/* tests/* CHANGELOG.md | cksum)
digest=${digest%% *}
is_unlucky=false
if [ $((digest % 6)) = 0 ] && mkdir "$SCRATCH/flaked-on-$digest" 2>/dev/null; then
    is_unlucky=true
fi

number=0
failures=0
for test in tests/*; do
    while read -r name file expected; do
        number=$((number + 1))
        actual=missing
        if [ -f "$file" ]; then read -r actual <"$file"; fi

        if [ "$name" != "${name#'~'}" ]; then
            echo "ok $number - ${name#'~'} # SKIP"
        elif [ "$name" = is-flaky ] && $is_unlucky; then
            failures=$((failures + 1))
            printf 'not ok %s - %s\n# it has lost a race\n' "$number" "$name"
        elif [ "$expected" = '*' ] || [ "$expected" = "$actual" ]; then
            echo "ok $number - $name"
        else
            failures=$((failures + 1))
            printf 'not ok %s - %s\n# %s is %s\n' "$number" "$name" "$file" "$actual"
        fi
    done <"$test"
done >results.tap
echo "1..$number" >>results.tap
[ "$failures" = 0 ]
