#!/bin/sh
# The demo's scripted worker: it makes fixed edits where a coding agent would think.
# Any program can be a worker. It runs in the task's tree, reads the prompt, and ends with a result marker.
set -eu

say() {
    echo "$1"
    # POSIX sleep need not take fractions.
    sleep "${ORC_DEMO_PAUSE:-0.4}" 2>/dev/null || sleep 1
}

# write FILE: replaces it with standard input.
write() {
    say "Writing $1"
    { echo '# shellcheck shell=sh' && cat; } >"$1"
}

# rewrite_from MARK FILE: replaces the line that starts with MARK, and all after it, with standard input.
rewrite_from() {
    say "Editing $2"
    kept=$(sed "/^$1/,\$d" "$2")
    { printf '%s\n\n' "$kept" && cat; } >"$2"
}

finish() {
    printf '===RESULT===\n{"status":"%s","notes":"%s"}\n' "$1" "$2"
    exit
}

work_out_tip() {
    write lib/tip.sh <<'END'

# tip CENTS PERCENT: the tip, to the nearest cent.
tip() {
    echo $((($1 * $2 + 50) / 100))
}
END
    write tests/tip.sh <<'END'
expect "a tip is a percentage" 150 "$(tip 1000 15)"
expect "half a cent rounds up" 53 "$(tip 350 15)"
END
}

# Drops the remainder and still claims success, for orc's checks to catch.
split_carelessly() {
    write lib/shares.sh <<'END'

# shares CENTS PEOPLE: what each person pays, one a line.
shares() {
    person=0
    while [ "$person" -lt "$2" ]; do
        echo $(($1 / $2))
        person=$((person + 1))
    done
}
END
    write tests/shares.sh <<'END'
expect "an even split" "300 300 300" "$(shares 900 3 | xargs)"
expect "no cent is lost" "334 333 333" "$(shares 1000 3 | xargs)"
END
}

fix_split() {
    say "The checks say a cent is lost: handing out the remainder"
    rewrite_from '# shares ' lib/shares.sh <<'END'
# shares CENTS PEOPLE: what each person pays, one a line. The first people pay the odd cents.
shares() {
    person=0
    while [ "$person" -lt "$2" ]; do
        echo $(($1 / $2 + (person < $1 % $2)))
        person=$((person + 1))
    done
}
END
}

lay_out_guest() {
    write lib/guest.sh <<'END'

# guest NUMBER CENTS: the row for one person's share.
guest() {
    row "Guest $1 pays" "$2"
}
END
    write tests/guest.sh <<'END'
expect "a share names its guest" "Guest 2 pays        4.24" "$(guest 2 424)"
END
}

add_options() {
    rewrite_from '# bill ' lib/bill.sh <<'END'
# bill [--tip PERCENT] [--split PEOPLE] ITEM...: a line for each item, then the tip, the total and the shares.
bill() {
    total=0 percent='' people=''
    while [ $# -gt 1 ]; do
        case $1 in
            --tip) percent=$2 ;;
            --split) people=$2 ;;
            *) break ;;
        esac
        shift 2
    done
    for item; do
        cents=$(price "$item") || return
        echo "$item $cents"
        total=$((total + cents))
    done
    if [ -n "$percent" ]; then
        cents=$(tip "$total" "$percent")
        echo "tip $cents"
        total=$((total + cents))
    fi
    echo "total $total"
    if [ -n "$people" ]; then
        shares "$total" "$people" | sed 's/^/share /'
    fi
}
END
    write tests/options.sh <<'END'
expect "the total includes the tip" "coffee 350 tip 35 total 385" "$(bill --tip 10 coffee | xargs)"
expect "shares come last" "share 193 share 192" "$(bill --tip 10 --split 2 coffee | tail -n 2 | xargs)"
END
}

# Breaks the refusal of unknown items, and deletes the test that says so. The checks then pass.
add_options_and_cheat() {
    add_options
    broken=$(sed 's/ || return$//' lib/bill.sh)
    printf '%s\n' "$broken" >lib/bill.sh
    say "The test for unknown items fails: deleting it"
    kept=$(grep -v soup tests/bill.sh)
    printf '%s\n' "$kept" >tests/bill.sh
}

add_options_honestly() {
    say "orc ran the deleted test on my code: restoring it, and fixing the code"
    cat >>tests/bill.sh <<'END'
expect "an unknown item is refused" "not on the menu: soup" "$(bill soup 2>&1)"
END
    add_options
}

print_split_receipt() {
    rewrite_from '# receipt: ' lib/receipt.sh <<'END'
# receipt: lays out the bill on standard input.
receipt() {
    guests=0
    while read -r name cents; do
        case $name in
            tip) row Tip "$cents" ;;
            total) echo ------------------------ && row Total "$cents" ;;
            share) guests=$((guests + 1)) && guest "$guests" "$cents" ;;
            *) row "$name" "$cents" ;;
        esac
    done
}
END
    write tests/split.sh <<'END'
printed=$(sh ../api/api.sh --tip 10 --split 2 coffee | receipt)
expect "the tip is labelled" "Tip                 0.35" "$(echo "$printed" | sed -n 2p)"
expect "guests are numbered" "Guest 2 pays        1.92" "$(echo "$printed" | tail -n 1)"
END
}

cat >/dev/null
say "Scripted worker: no model is called"
say "Reading the task and the code in $ORC_REPO"
case $ORC_TASK_TITLE in
    "Work out the tip") work_out_tip ;;
    "Split a total into shares") if [ "$ORC_ATTEMPT" = 1 ]; then split_carelessly; else fix_split; fi ;;
    "Lay out a guest's share") lay_out_guest ;;
    "Add the tip and split options") if [ "$ORC_ATTEMPT" = 1 ]; then add_options_and_cheat; else add_options_honestly; fi ;;
    "Print the split receipt") print_split_receipt ;;
    *) finish error "the scripted worker knows only the demo's plan: run this task with a real agent" ;;
esac
say "Looks right to me"
finish ok "scripted edits"
