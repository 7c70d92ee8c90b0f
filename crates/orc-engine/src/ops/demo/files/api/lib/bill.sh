# shellcheck shell=sh

# price ITEM: its price in cents.
price() {
    case $1 in
        coffee) echo 350 ;;
        tea) echo 280 ;;
        cake) echo 475 ;;
        *) echo "not on the menu: $1" >&2 && return 1 ;;
    esac
}

# bill ITEM...: a line for each item, then the total.
bill() {
    total=0
    for item; do
        cents=$(price "$item") || return
        echo "$item $cents"
        total=$((total + cents))
    done
    echo "total $total"
}
