# Shared by the test scripts: TAP output, a scratch folder, and checks on what graphcost prints.
# Expected figures are written as the arithmetic that gives them.
# shellcheck shell=bash
set -u
: "${SOURCE:=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)}"
: "${GRAPHCOST:=$SOURCE/graphcost}"
scratch=$(mktemp -d)
trap 'tmux -S "$scratch/tmux" kill-server 2>/dev/null; rm -rf "$scratch"' EXIT
cd "$scratch" || exit 1
export XDG_CONFIG_HOME=$scratch/config XDG_STATE_HOME=$scratch/state LC_ALL=C.UTF-8
PATH=$(dirname "$GRAPHCOST"):$PATH
count=0
file=graph.yaml

# holds LABEL COMMAND...
holds() {
    local label=$1 said
    shift
    count=$((count + 1))
    if said=$("$@" 2>&1); then
        echo "ok $count - $label"
    else
        echo "not ok $count - $label"
        printf '%s\n' "$said" | head -30 | sed 's/^/# /'
    fi
}

# Both write standard input to the file that later checks read.
given_as() {
    file=$1
    cat >"$file"
}

given() {
    given_as graph.yaml
}

# What a claim may use. Asking for something that the report lacks is an error, so a misspelt name cannot pass.
helpers='
def named($what; $name): map(select(.name == $name)) | if . == [] then error("there is no \($what) \($name)") else .[] end;
def node($name): .nodes | named("node"; $name);
def row($name): .rows | named("row"; $name);
def tensor($name): [.nodes[].outputs[]] | named("tensor"; $name);
def shape($name): tensor($name).shape;
def near($want): (. - $want | fabs) <= 1e-9 * ($want | fabs);
def warns($text): any(.warnings[]; contains($text));
def total($key): .summary | if has("total_" + $key) then .["total_" + $key] else error("there is no total_\($key)") end;'

# satisfies CLAIM ARGS...: graphcost's JSON makes the jq expression true, and true only.
satisfies() {
    local claim=$1 json
    shift
    json=$(timeout 60 graphcost "$@" --format json) || return
    [ "$(jq -c "$helpers [$claim] | unique" <<<"$json")" = '[true]' ] || {
        echo "not so: $claim"
        jq -c '.summary?, .warnings?, (.nodes?[:8][]? | {name, outputs, counts, traffic_bytes, latency_ms})' <<<"$json"
        return 1
    }
}

# costs LABEL CLAIM [FLAGS...]
costs() {
    holds "$1" satisfies "$2" report "$file" "${@:3}"
}

# exits_with STATUS ARGS...: leaves all that graphcost printed in `said`.
exits_with() {
    said=$(timeout 60 graphcost "${@:2}" 2>&1)
    local got=$?
    echo "exit $got: $said"
    [ "$got" = "$1" ]
}

# Both take STATUS PATTERN ARGS...
exits_saying() {
    exits_with "$1" "${@:3}" && grep -Eq -- "$2" <<<"$said"
}

exits_without() {
    exits_with "$1" "${@:3}" && [ -n "$said" ] && [ "$(grep -Ec -- "$2" <<<"$said")" = 0 ]
}

# prints LABEL PATTERN ARGS..., and fails LABEL PATTERN ARGS...
prints() {
    holds "$1" exits_saying 0 "${@:2}"
}

fails() {
    holds "$1" exits_saying 2 "${@:2}"
}

# omits LABEL PATTERN ARGS...: graphcost succeeds and prints something, but not that.
# Use it in place of `! graphcost | grep`, which a crash satisfies.
omits() {
    holds "$1" exits_without 0 "${@:2}"
}

exits_keeping() {
    local kept=$1 before
    before=$(cksum <"$kept") && exits_saying 2 "${@:2}" && [ "$(cksum <"$kept")" = "$before" ]
}

# keeps LABEL FILE PATTERN ARGS...: graphcost refuses, and FILE is as it was.
keeps() {
    holds "$1" exits_keeping "${@:2}"
}

# refuses LABEL PATTERN [FLAGS...]
refuses() {
    fails "$1" "$2" report "$file" "${@:3}"
}

# same LABEL FILE FILE [FLAGS...]: both have one summary.
same() {
    local want
    want=$(graphcost report "$2" "${@:4}" --format json | jq -c .summary)
    holds "$1" satisfies ".summary == ${want:-0}" report "$3" "${@:4}"
}

# converts LABEL [FLAGS...]
converts() {
    rm -f converted.yaml
    graphcost convert "$file" -o converted.yaml
    same "$1" "$file" converted.yaml "${@:2}"
}

# The explorer, in a real terminal.
terminal() {
    tmux -u -f /dev/null -S "$scratch/tmux" "$@"
}

# shellcheck disable=SC2120
screen() {
    terminal capture-pane -p -t "$session" "$@"
}

# start WIDTHxHEIGHT COMMAND
start() {
    session=s$((${sessions:=0} + 1)) sessions=$((sessions + 1))
    terminal new-session -d -s "$session" -x "${1%x*}" -y "${1#*x}" "PATH='$PATH'; $2; sleep 600"
}

# explore WIDTHxHEIGHT COMMAND: as start, and waits for the explorer, so that the terminal does not echo the keys.
explore() {
    start "$@"
    eventually screen_has "q quit" >/dev/null
}

press() {
    terminal send-keys -t "$session" "$@"
}

# eventually COMMAND...: tries it for 20 seconds, or PATIENCE times.
eventually() {
    for _ in $(seq "${PATIENCE:-400}"); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.05
    done
    "$@"
}

screen_has() {
    local shown
    shown=$(screen) || return
    grep -E -- "$1" <<<"$shown" || ! echo "$shown"
}

# shows LABEL PATTERN
shows() {
    holds "$1" eventually screen_has "$2"
}

# Of the process whose id is in the file `pid`.
has_ended() {
    ! ps -o stat= -p "$(cat pid)" | grep -qv Z
}

finish() {
    echo "1..$count"
}
