# Builds small torch.export archives, with jq and gzip alone.
# shellcheck shell=bash

# little BYTES NUMBER...: each number in that many bytes, the lowest first.
little() {
    local number byte
    for number in "${@:2}"; do
        for ((byte = 0; byte < $1; byte++)); do
            printf %b "\\x$(printf %02x $((number >> 8 * byte & 255)))"
        done
    done
}

# zip_files ARCHIVE FILE...: a gzip file is ten bytes of header, the deflated data, its checksum and its size.
# STATED_SIZE replaces the size that the archive says each file has.
zip_files() {
    local archive=$1 member start packed
    : >"$archive" && : >directory
    for member in "${@:2}"; do
        gzip -n <"$member" >member.gz
        start=$(wc -c <"$archive") packed=$(($(wc -c <member.gz) - 18))
        { little 2 20 0 8 0 33 && tail -c 8 member.gz | head -c 4 &&
            little 4 "$packed" "${STATED_SIZE:-$(wc -c <"$member")}" && little 2 ${#member} 0; } >fields
        { printf 'PK\3\4' && cat fields && printf %s "$member" && tail -c +11 member.gz | head -c "$packed"; } >>"$archive"
        { printf 'PK\1\2\24\0' && cat fields && little 2 0 0 0 && little 4 0 "$start" && printf %s "$member"; } >>directory
    done
    start=$(wc -c <"$archive")
    { cat directory && printf 'PK\5\6' && little 2 0 0 $(($# - 1)) $(($# - 1)) &&
        little 4 "$(wc -c <directory)" "$start" && little 2 0; } >>"$archive"
}

# exported FEEDS_AND_CALLS [EDIT [WEIGHTS]]: writes net.pt2, which later checks read. program.jq has the notation;
# EDIT is a filter on the program's JSON, and WEIGHTS says where each param is stored.
exported() {
    mkdir -p net/models net/data/weights
    jq -n -L "$SOURCE/t/archive" "include \"program\"; [$1] | program | ${2:-.}" >net/models/model.json
    jq -n "{config: ({${3-}} | map_values({path_name: .}))}" >net/data/weights/model_weights_config.json
    zip_files net.pt2 net/data/weights/model_weights_config.json net/models/model.json
    # shellcheck disable=SC2034
    file=net.pt2
}
