# shellcheck shell=sh
# The functions with which the projects and their workers edit files.

# Writes standard input to the file $1.
create() {
    mkdir -p "$(dirname "$1")"
    cat >"$1"
}

# Adds standard input to the end of the file $1.
append() {
    test -f "$1" || return
    cat >>"$1"
}

# Replaces the first $2 in the file $1 with $3. It fails if there is none, so that no case silently does nothing.
replace() {
    text=$(cat "$1")
    case $text in
    *"$2"*) printf '%s\n' "${text%%"$2"*}$3${text#*"$2"}" >"$1" ;;
    *) echo "$1 does not contain: $2" >&2 && return 1 ;;
    esac
}

# Edits the file $1 with the sed script $2, which has to change it.
edit() {
    text=$(sed "$2" "$1")
    test "$text" != "$(cat "$1")" || return
    printf '%s\n' "$text" >"$1"
}
