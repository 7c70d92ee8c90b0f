# shellcheck shell=sh
expect "cents have two digits" "12.05" "$(money 1205)"
expect "an item is a row" "tea                 2.80" "$(echo "tea 280" | receipt)"
expect "the total is labelled" "Total               7.55" "$(echo "total 755" | receipt | tail -n 1)"
