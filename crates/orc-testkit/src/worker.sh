# shellcheck shell=sh
# Stands before every scripted worker: records the attempt, and defines what scripts may call.
set -e
PROMPT="$SCRATCH/$ORC_TASK.prompt"
cat >"$PROMPT"
echo "$ORC_TASK#$ORC_ATTEMPT" >>"$SCRATCH/attempts"

marker() { printf '===RESULT===\n%s\n' "$1"; }
ok() { marker "{\"status\":\"ok\",\"artifact\":\"${1:-done}\"}"; }
error() { marker "{\"status\":\"error\",\"notes\":\"${1:-failed}\"}"; }
ask() { marker "{\"status\":\"question\",\"notes\":\"$1\"}"; }

raise() { : >"$SCRATCH/$1"; }
raised() { test -e "$SCRATCH/$1"; }
# Gives up when the test has ended, so that a worker whose orc was killed does not stay behind.
await() {
    polls=0
    until raised "$1"; do
        polls=$((polls + 1))
        test -d "$SCRATCH" && test "$polls" -lt 3000 || exit 1
        sleep 0.02
    done
}
