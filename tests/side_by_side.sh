# shellcheck shell=bash
# Run commands or functions at the same time, so that downloads overlap with other work. Fails if any of them fails.
# Do not call it in a condition, where bash would turn off `set -e` in the functions.
side_by_side() {
    local step status=0
    local -A process_of
    for step in "$@"; do
        "$step" &
        process_of[$step]=$!
    done
    for step in "$@"; do
        if ! wait "${process_of[$step]}"; then
            echo "FAILED: $step" >&2
            status=1
        fi
    done
    return $status
}
