# shellcheck shell=sh
expect "a bill lists its items" "tea 280" "$(bill tea cake | head -n 1)"
expect "a bill ends with its total" "total 755" "$(bill tea cake | tail -n 1)"
expect "an unknown item is refused" "not on the menu: soup" "$(bill soup 2>&1)"
