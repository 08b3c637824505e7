#!/bin/bash
# Runs what the README and the man pages show. A comment before each literal block says what it is:
#   file NAME            a file that later blocks use
#   run                  commands after "$ ", with what they print
#   screen KEYS -- ARGS  the explorer at 80x24 after those keys
#   text                 nothing to run
# With UPDATE=1, a block that differs is rewritten in its page from what the program shows; read the diff.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

cp --no-preserve=mode -r "$SOURCE/examples" .

transcript() {
    grep '^\$ ' "$1" | while read -r line; do
        echo "$line"
        bash -c "${line#\$ }" 2>&1 </dev/null
    done | sed 's/ *$//' | tee shown | diff "$1" -
}

screen_is() {
    screen | sed 's/ *$//' | tee shown | diff "$1" -
}

# escaped PAGE: standard input as that page must hold it. Roff would join a line that ends in a backslash to the next.
escaped() {
    case $1 in
    *.md) cat ;;
    *) sed -e 's/\\/\\e/g' -e "s/^[.']/\\\\\&&/" ;;
    esac
}

# update PAGE LINE: replaces the block that opens at that line. Earlier updates have moved it by $moved lines.
update() {
    [ "${UPDATE:-}" = 1 ] && ! cmp -s body shown || return 0
    local first=$((10#$2 + moved)) old
    old=$(wc -l <body)
    { head -n "$first" "$1" && escaped "$1" <shown && tail -n "+$((first + old + 1))" "$1"; } >page && cp page "$1"
    moved=$((moved + $(wc -l <shown) - old))
}

for page in "$SOURCE/README.md" "$SOURCE"/man/*; do
    rm -f block.*
    moved=0
    awk '/^(\.\\"|<!--) (file|run|screen|text)/ { tag = $0; sub(/^[^ ]* /, "", tag); sub(/ -->$/, "", tag); next }
         name && /^(\.Ed|```)/ { close(name); name = ""; next }
         /^(\.Bd -literal|```)/ { name = sprintf("block.%04d", NR); print (tag ? tag : "untagged") >name; tag = ""; next }
         name { if (FILENAME !~ /\.md$/) { sub(/^\\&/, ""); gsub(/\\e/, "\\") } print >name }' "$page"
    for block in block.*; do
        [ -f "$block" ] || continue
        label="${page##*/}:${block#block.}"
        read -r kind rest <"$block"
        sed 1d "$block" >body
        case $kind in
        file) cp body "$rest" ;;
        run)
            holds "$label" transcript body
            update "$page" "${block#block.}"
            ;;
        screen)
            start 80x24 "graphcost --ascii ${rest#*-- }"
            eventually screen_has "q quit" >/dev/null
            read -ra keys <<<"${rest%%--*}"
            [ ${#keys[@]} = 0 ] || press "${keys[@]}"
            holds "$label" eventually screen_is body
            update "$page" "${block#block.}"
            # An explorer that is killed saves its edits, into the scratch folder while that is being removed.
            press Escape : 'q!' Enter
            ;;
        text) ;;
        *) holds "$label has a comment that says what it is" false ;;
        esac
    done
done

documented() { # documented PAGES WORDS...
    [ $# -gt 1 ] || return
    for word in "${@:2}"; do
        # shellcheck disable=SC2086
        grep -qF -- "$word" "$SOURCE"/man/$1 || ! echo "$1 lacks $word" || return
    done
}
mapfile -t words < <(graphcost --help | sed -n 's/^  .... *--\([a-z-]*\).*/Fl -\1/p')
holds "every option is in graphcost(1)" documented graphcost.1 "${words[@]}"
mapfile -t words < <(graphcost list settings --format json | jq -r '.[].name')
holds "every setting is in the manual" documented '*' "${words[@]}"
mapfile -t words < <(graphcost report examples/first.yaml -p h100 --format json | jq -r '.device.kernels[0] | keys[]')
holds "every field of a kernel is in graphcost-presets(5)" documented graphcost-presets.5 "${words[@]}"
mapfile -t words < <(graphcost report examples/first.yaml -p h100 --format json | jq -r '.device | to_entries[] | select(.value | type == "number").key')
holds "and every field of a device" documented graphcost-presets.5 "${words[@]}"

finish
