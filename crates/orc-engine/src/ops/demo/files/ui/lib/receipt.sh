# shellcheck shell=sh

# money CENTS: the amount as people write it.
money() {
    printf '%d.%02d\n' $(($1 / 100)) $(($1 % 100))
}

# row LABEL CENTS: one line of a receipt.
row() {
    printf '%-16s%8s\n' "$1" "$(money "$2")"
}

# receipt: lays out the bill on standard input.
receipt() {
    while read -r name cents; do
        case $name in
            total) echo ------------------------ && row Total "$cents" ;;
            *) row "$name" "$cents" ;;
        esac
    done
}
