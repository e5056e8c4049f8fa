#!/usr/bin/env bash
# The release gate of action.yml, whose inputs come as GATE_* variables. Every step runs, and the worst status counts.
set -uo pipefail
imgtool=${GATE_IMGTOOL:-imgtool}
summary=${GITHUB_STEP_SUMMARY:-/dev/null}
worst=0

# Each line is one path or pattern, spaces and all.
IFS=$'\n'
# shellcheck disable=SC2206
paths=(${GATE_PATH:?the input \`path\` is empty})
IFS=$' \t\n' read -rd '' -a check_flags <<<"${GATE_CHECK_FLAGS:-}"
devices=()
[ -z "${GATE_FOR:-}" ] || devices=(--for "$GATE_FOR")

# Runs imgtool, and leaves its output in `said` and its status in `status`. What it says of errors goes to the log.
step() {
    said=$("$imgtool" "$@")
    status=$?
    ((status <= worst)) || worst=$status
}

heading() {
    local verdicts=(passed failed)
    printf '## %s: %s\n\n' "$1" "${verdicts[status]:-cannot tell, as the log explains}" >>"$summary"
}

step check "${devices[@]}" "${check_flags[@]}" -- "${paths[@]}"
echo "$said"
heading "Device code"
# An indent keeps it text, whatever the names in it.
printf '    %s\n' "${said//$'\n'/$'\n'    }" "" >>"$summary"
"$imgtool" support "${devices[@]}" --allow-skipped --format markdown -- "${paths[@]}" >>"$summary"

if [ -n "${GATE_BASELINE:-}" ]; then
    # `diff` takes one path on each side, and a baseline can stand for several.
    new=$(mktemp)
    trap 'rm -f "$new"' EXIT
    step list --baseline -- "${paths[@]}"
    echo "$said" >"$new"
    step diff ${GATE_FAIL_ON:+"--fail-on=$GATE_FAIL_ON"} --format markdown -- "$GATE_BASELINE" "$new"
    echo >>"$summary"
    heading "Since the baseline"
    echo "$said" >>"$summary"
fi
exit "$worst"
