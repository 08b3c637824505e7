#!/bin/sh
# Writes a C file that holds the Lua files named after the first argument, which is the folder they are under.
set -eu
cd "$1"
shift
echo '#include "script/state.h"'
n=0
for file; do
    n=$((n + 1))
    echo "static const unsigned char text${n}[] = {"
    od -An -v -tu1 "$file" | sed 's/\([0-9][0-9]*\)/\1,/g'
    echo '0};'
done
echo 'const struct shipped shipped_scripts[] = {'
n=0
for file; do
    n=$((n + 1))
    echo "{\"$file\", (const char *)text$n},"
done
echo '{0}};'
