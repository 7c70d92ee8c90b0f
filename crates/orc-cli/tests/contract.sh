# shellcheck shell=sh
# The steps of the worker contract, after the test kit's prelude. The task's title says how it ends.
# Whoever includes this defines `field FILTER`, which reads JSON as `jq -r` does.
id=$ORC_TASK
bd show "$id"
bd set-state "$id" in_progress

base=$(bd show "$id" --json | field '.[0].metadata.base_branch // "main"')
git fetch origin || {
    bd note "$id" "sync: the fetch failed"
    bd set-state "$id" blocked
    exit 1
}
git rebase "origin/$base" || {
    bd note "$id" "sync: the rebase onto origin/$base conflicts"
    git rebase --abort
    bd set-state "$id" blocked
    exit 1
}

case "$ORC_TASK_TITLE#$ORC_ATTEMPT" in
    Split#1)
        repo=$(bd show "$id" --json | field '.[0].metadata.base_repo')
        children=
        for part in Left Right; do
            child=$(bd create --title "$part" --description "One half" --priority 2 --json | field .id)
            bd update "$child" --set-metadata base_repo="$repo"
            bd dep add "$id" "$child"
            children="$children${children:+,}\"$child\""
        done
        bd set-state "$id" blocked
        marker "{\"status\":\"decomposed\",\"children\":[$children]}"
        ;;
    Fail#*)
        bd note "$id" "The key is missing"
        bd set-state "$id" blocked
        marker '{"status":"error","notes":"No key"}'
        ;;
    *)
        test "$ORC_TASK_TITLE" = Split || echo "$base" >"$ORC_TASK_TITLE"
        bd set-state "$id" "done"
        marker "{\"status\":\"ok\",\"artifact\":\"Wrote it\",\"notes\":\"All of it\",\"pr_url\":\"\",\"bd_id\":\"$id\"}"
        ;;
esac
