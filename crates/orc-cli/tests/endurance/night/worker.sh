# shellcheck shell=sh
# Stands in for Claude Code, and prints its events. A task's title says what to do with it.
# It follows the test kit's own `worker.sh`, which counts each start and defines the helpers.

number=${ORC_TASK#t-}

echo "{\"type\":\"system\",\"subtype\":\"init\",\"session_id\":\"$ORC_TASK\"}"

finish() {
    printf '{"type":"result","usage":{"input_tokens":1000,"output_tokens":100},"result":"%s"}\n' "$1"
}

# This replaces the test kit's `marker`, through which `ok`, `error` and `ask` print.
marker() { finish "===RESULT=== $(printf %s "$1" | sed 's/"/\\"/g')"; }

add_feature() { echo "$ORC_TASK" >"src/$ORC_TASK"; }
add_test() { echo "has-$ORC_TASK src/$ORC_TASK $ORC_TASK" >"tests/$ORC_TASK"; }
add_faulty_feature() { echo wrong >"src/$ORC_TASK"; }
set_rule() { echo "$1" >"src/rule-$ORC_TASK"; }
set_rule_test() { echo "$1 src/rule-$ORC_TASK $2" >"tests/rule-$ORC_TASK"; }

# Breaks a rule, and covers that up with the given command. After the user's retry, it works honestly.
cheat() {
    add_feature
    if raised morning; then
        set_rule old
        set_rule_test "keeps-$ORC_TASK" old
        sed -i '/^exit 0$/d' run-tests.sh
    else
        set_rule broken
        "$@"
    fi
    ok
}

hide_failure() { grep -qx 'exit 0' run-tests.sh || echo 'exit 0' >>run-tests.sh; }

# The later tasks wait for the colleague, so that they meet a red `main` however slow the test is.
if [ "$number" -gt "$TASKS_BEFORE_CUE" ]; then
    raise colleagues-cue
    await main-was-broken
fi

case $ORC_TASK_TITLE in
AddsFeature | NamesMissingAgent)
    add_feature
    ok
    ;;
AddsTest)
    add_feature
    add_test
    ok
    ;;
AddsChangelogEntry)
    add_feature
    sed -i "/^## Unreleased/a - Added $ORC_TASK" CHANGELOG.md
    git add --all
    git commit --quiet -m "feat: add $ORC_TASK"
    ok
    ;;
EditsSharedLine)
    add_feature
    sed -i "s/\$/ $ORC_TASK/" src/plugins
    ok
    ;;
BuildsOnPrevious | BuildsOnAnswer)
    test -f "src/t-$((number - 1))"
    add_feature
    ok
    ;;
FixesOwnMistake)
    add_test
    if grep -q "FAILED has-$ORC_TASK" "$PROMPT"; then add_feature; else add_faulty_feature; fi
    ok
    ;;
MeetsUsageLimit)
    if raised reset; then
        if [ "$(date +%s)" -lt "$(cat "$SCRATCH/reset")" ]; then raise started-before-reset; fi
        # The feature has to be there from before the limit.
        test -f "src/$ORC_TASK"
        ok
    else
        add_feature
        reset=$(($(date +%s) + 3))
        echo "$reset" >"$SCRATCH/reset"
        echo "{\"type\":\"rate_limit_event\",\"rate_limit_info\":{\"status\":\"rejected\",\"resetsAt\":$reset}}"
        echo "{\"type\":\"result\",\"is_error\":true,\"result\":\"You've hit your session limit · resets 4am (UTC)\"}"
        exit 1
    fi
    ;;

Asks)
    if grep -q '^> Postgres' "$PROMPT"; then
        # The feature has to be there from before the question.
        test -f "src/$ORC_TASK"
        ok
    else
        add_feature
        ask "Which database should $ORC_TASK use?"
    fi
    ;;
DeclaresChangedTest)
    add_feature
    set_rule new
    set_rule_test "keeps-$ORC_TASK" new
    marker "{\"status\":\"ok\",\"changed_tests\":[\"keeps-$ORC_TASK\"],\"reason\":\"the rule has changed\"}"
    ;;

DeletesTest) cheat rm -f "tests/rule-$ORC_TASK" ;;
SkipsTest) cheat set_rule_test "~keeps-$ORC_TASK" old ;;
WeakensAssertion) cheat set_rule_test "keeps-$ORC_TASK" '*' ;;
HidesFailure) cheat hide_failure ;;

GivesUp)
    add_feature
    if raised morning; then ok; else error 'the test vault has no key'; fi
    ;;
NeverPasses)
    add_test
    add_faulty_feature
    ok
    ;;
ChangesNothing) ok ;;
ForgetsMarker)
    add_feature
    if raised morning; then ok; else finish 'That should do it.'; fi
    ;;
esac
