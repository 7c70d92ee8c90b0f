#!/usr/bin/env bash
# Has a released orc leave work in every state, and packs its store, repos and pool for tests/cli/upgrade.rs.
#
#     make.sh ORC_BINARY ARCHIVE
#
# Run it once for each released format of the store. An archive that exists is never made again.
set -euo pipefail

binary=$(realpath "$1")
archive=$(realpath "$2")
# The test replaces this path, wherever it was recorded, with its own.
base=/tmp/orc-released
mkdir "$base" "$base/home" "$base/myapp" "$base/bin"
trap 'rm -rf "$base"' EXIT
cp "$binary" "$base/bin/orc"
cd "$base/myapp"

clean_env=(env -i "PATH=$base/bin:/usr/local/bin:/usr/bin:/bin" "HOME=$base/home" USER=test GIT_CONFIG_NOSYSTEM=1)
orc() { "${clean_env[@]}" orc "$@"; }
git() { "${clean_env[@]}" git "$@"; }
# Exit code 3 says that a task waits for a person.
orc_waits() { orc "$@" || [[ $? == 3 ]]; }

git config --global user.name Test
git config --global user.email test@example.invalid
for repo in api ui; do
    git init --quiet --initial-branch main --template= "$repo"
    echo "# $repo" >"$repo/README.md"
    git -C "$repo" add README.md
    git -C "$repo" commit --quiet --message Start
done

cat >orc.toml <<'TOML'
[run]
agent = "scripted"
attempts = 1
workers = 1

[repo]
checks = ["test ! -e broken"]

[gate]
protected = ["guarded"]

[agents.scripted]
command = '''
echo "first try" > "$ORC_TASK.txt"
case $ORC_TASK_TITLE in
    review) touch guarded ;;
    checks) touch broken ;;
    conflict) echo theirs > README.md; touch guarded ;;
    worker) printf '===RESULT===\n{"status":"error","notes":"stuck"}\n'; exit ;;
    malformed) exit ;;
    killed) touch ready; sleep 600 ;;
esac
printf '===RESULT===\n{"status":"ok","artifact":"done"}\n'
'''
TOML

for title in landed review checks worker malformed rejected checkout conflict; do
    orc task add "$title" --repo api
done
echo mine >api/t-7.txt
orc_waits run t-1 t-2 t-3 t-4 t-5 t-7 t-8
orc_waits run t-6 --autonomy L2
orc decide reject t-6
echo ours >api/README.md
git -C api commit --quiet --message Edit README.md
orc_waits decide ship t-8
orc task add dependency --repo api --depends-on t-6
orc task add closed --repo api
orc task close t-10
orc task add open --repo ui --depends-on t-10
orc task note t-11 "Mind the gap"
echo '{"id":"bd-1","title":"imported","status":"open"}' >"$base/issues.jsonl"
orc task import "$base/issues.jsonl" --repo ui

orc start feat/landed --repo ui
orc task add "in a landed flow" --flow feat/landed
orc run --flow feat/landed
orc land feat/landed

printf '# Half done\n\n### Slice 1 — First\n- repo: api\n\n### Slice 2 — Second\n- repo: ui\n- depends_on: [1]\n' >plan.md
orc start feat/half --plan plan.md --all-repos
orc run t-13
echo draft >.orc/.worktrees/ui/feat-half/draft.txt

# An MCP client leaves an edit in its worktree.
coproc mcp { orc mcp; }
ask() {
    printf '{"jsonrpc":"2.0","id":%s,"method":"%s","params":%s}\n' "$@" >&"${mcp[1]}"
    read -r answer <&"${mcp[0]}"
}
ask 1 initialize '{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}'
ask 2 tools/call '{"name":"create_worktree","arguments":{"repo":"ui"}}'
worktree=$(grep --only-matching '"id":"wt-[^"]*"' <<<"$answer" | head -n 1)
ask 3 tools/call '{"name":"write_file","arguments":{"worktree_'"${worktree#\"}"',"path":"client.txt","content":"draft"}}'
input=${mcp[1]}
exec {input}>&-
wait

# Last, as the next command would recover it: orc dies while a worker's edit is only in the pool.
orc task add killed --repo ui
"${clean_env[@]}" orc run t-16 &
until compgen -G "$base/home/.local/state/orc/pools/*/ui/work-*/ui/ready" >/dev/null; do sleep 0.1; done
kill -KILL $!
wait || true
sleep 1

tar --create --gzip --file "$archive" --directory "$base" --owner 0 --group 0 --numeric-owner --exclude '*.sock' myapp home
