#!/bin/bash
# A check must be able to fail: none may pass against a program that only crashes.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

mkdir broken
printf '#!/bin/sh\nkill -SEGV $$\n' >broken/graphcost
chmod +x broken/graphcost
ulimit -c 0

all_fail() {
    SOURCE=$SOURCE GRAPHCOST=$scratch/broken/graphcost PATIENCE=0 bash "$1" >results 2>/dev/null </dev/null
    ! grep '^ok' results | grep -v '# SKIP' && grep -q '^not ok' results
}
for script in "$SOURCE"/t/*.t; do
    [ "${script##*/}" = vacuous.t ] || holds "every check in ${script##*/} fails" all_fail "$script"
done

given <<<'{inputs: {x: [4]}, nodes: [{name: a, op: relu}]}'
is_error() {
    satisfies 'node("a").flops == 4' report graph.yaml && ! satisfies "true, $1 != 0" report graph.yaml
}
for query in 'node("b")' 'shape("b")' 'row("b")' 'total("b")'; do
    holds "$query is an error, not an empty answer" is_error "$query"
done

finish
