#!/bin/bash
# The explorer in a real terminal.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

cp --no-preserve=mode "$SOURCE/examples/first.yaml" graph.yaml
# Says how the explorer ended, and whether it left the terminal as it was.
cat >watched <<'E'
before=$(stty -g)
trap : INT
sh -c 'echo $$ >pid; exec graphcost "$@"' sh "$@"
echo "status $? $([ "$(stty -g)" = "$before" ] && echo restored)"
E

explore 80x24 "sh watched graph.yaml"
shows "it opens with every node" "probabilities"
press Tab '*'
shows "one key doubles a dim" "batch=64"
press :export Space out.json Enter
holds ":export writes the edited costs" eventually jq -en 'input.summary.total_macs == 64*(784*256 + 256*10)' out.json
press 6 :sweep Space batch=1,3 Enter :export Space swept.json Enter 1
holds "and in Sweep the sweep" eventually jq -en 'input | map(.summary.total_macs / (784*256 + 256*10)) == [1, 3]' swept.json
cp graph.yaml other.yaml
press :write Space other.yaml Enter
shows ":write never replaces a graph" "is no scenario"
sed 's/name: act/name: 激活/' graph.yaml >new.yaml && mv new.yaml graph.yaml
shows "a save is picked up" "激活"
shows "with the edits kept" "batch=64"
echo '  - {op: rleu}' >>graph.yaml
shows "a broken save shows its error over the last costs" "last good costs.*graph.yaml:11"
sed -i '$d' graph.yaml
shows "until it is mended" "Reloaded"
terminal resize-window -t "$session" -x 40 -y 10
shows "a small terminal gets a notice" "needs 80x24"
terminal resize-window -t "$session" -x 160 -y 50
shows "a large one more columns" "OP +SHAPE"
press q
shows "q asks about unsaved edits" "Unsaved edits"
press y
shows "and restores the terminal" "status 0 restored"
holds "the scenario has the edit" satisfies '.dims.batch == 64' report graph.scenario.yaml

cat >editor <<'E'
echo "$@" >asked
sed -i 's/features: 10/features: 20/' "$2"
E
cp --no-preserve=mode "$SOURCE/examples/first.yaml" drawn.yaml
explore 80x24 "env VISUAL= 'EDITOR=sh editor' sh watched drawn.yaml"
press /logits Enter v
holds "v opens the editor at the node's line" \
    eventually grep -x "+$(grep -n 'name: logits' drawn.yaml | cut -d: -f1) drawn.yaml" asked
shows "and the file is read again" "Reloaded"
press /probabilities Enter x :export Space skipped.yaml Enter
holds ":export writes the edited graph" eventually \
    satisfies '.nodes[-1].name == "logits" and .summary.total_macs == 32*(784*256 + 256*20)' report skipped.yaml
press :export Space skipped.yaml Enter
shows "and asks before it replaces one" "may have been edited"
press n :export Space graph.yaml Enter
shows "but not over a graph of the user's" "would be lost"
press ':q!' Enter

cat >noted.yaml <<'E'
# Why this run matters.
name: "run #7"
graph: graph.yaml  # the small one

settings:
  # As in production.
  dim.batch: 8  # was 4
  dtype: f16  # soon gone
# The end.
E
sed 's/batch: 8/batch: 16/; s/  dtype: f16//; s/^# The end/  fusion: compiler\n&/' noted.yaml >wanted.yaml
explore 80x24 "sh watched noted.yaml"
press :set Space batch=16 Enter :unset Space dtype Enter :set Space fusion=compiler Enter :write Enter
holds ":write keeps a scenario's comments, name and order" eventually diff wanted.yaml noted.yaml
press :export Space again.json Enter :set Space batch=2 Enter :export Space again.json Enter
holds ":export replaces an earlier export" eventually jq -en 'input.dims.batch == 2' again.json
press :write Space sheet.xlsx Enter
shows "a scenario is not named as a spreadsheet" "end the name in .yaml"
press :write Enter
shows "it can be written again" "Wrote the scenario"
sed -i 's/^  fusion: compiler/  fusion: compilr/' noted.yaml
shows "an edit with a typo does not load" compilr
press :write Enter
shows "and is not written over" "changed since it was last"
sed -i 's/compilr/none/' noted.yaml
shows "until it is mended" "Reloaded"
chmod a-w noted.yaml
press :write Enter
shows "a read-only scenario is left alone" "read-only"

echo '{dims: {n: 6}, inputs: {x: [n/2]}, nodes: [{op: relu}]}' >halves.yaml
explore 80x24 "sh watched halves.yaml"
press :set Space n=8 Enter
eventually screen_has "n=8 .*edited" >/dev/null
sed -i 's|n/2|n/3|' halves.yaml
shows "a save that an edit does not suit is reported" "last good costs"
press u
shows "and undoing the edit reloads it" "Reloaded"

for signal in TERM:143 HUP:129 INT:130; do
    explore 80x24 "sh watched graph.yaml" && kill -"${signal%:*}" "$(cat pid)"
    shows "SIG${signal%:*} restores the terminal" "status ${signal#*:} restored"
done

explore 80x24 "sh watched graph.yaml"
loses_terminal() {
    eventually screen_has "q quit" && terminal kill-session -t "$session" && eventually has_ended
}
holds "a lost terminal ends it" loses_terminal

start 80x24 "bash --norc -i"
press "graphcost graph.yaml" Enter
eventually screen_has "q quit" >/dev/null && press C-z
shows "Ctrl-Z suspends" "Stopped"
press fg Enter
shows "and fg resumes" "q quit"

start 80x24 "LC_ALL=C NO_COLOR=1 graphcost - <graph.yaml"
shows "keys come from the terminal when the graph is piped" "q quit"
press 3
shows "to another view" "FLOP/byte"
is_plain() {
    screen_has "FLOP/byte" && ! screen -e | LC_ALL=C grep -E $'[\x80-\xff]|\\[([0-9;]*;)?3[0-7]m'
}
holds "outside UTF-8 all is ASCII, and NO_COLOR is kept" is_plain

start 80x24 "sh watched sweep '$SOURCE/examples/llama.yaml' -D layers=400 --over dim.seq=1..100000 -o swept.csv"
shows "a long sweep shows progress" "of 100000"
press C-c
stopped_cleanly() {
    eventually screen_has "status 130" && test ! -e swept.csv
}
holds "and stops on Ctrl-C, leaving no file" stopped_cleanly

# From 250,000 nodes, one result is kept at a time.
given <<'E'
dims: {n: 4}
inputs: {x: [n]}
blocks: {step: {inputs: [h], nodes: [{op: relu}]}}
nodes: [{op: reshape, shape: [2, n/2]}, {block: step, repeat: 250000}]
E
explore 120x30 "graphcost graph.yaml"
shows "a very large graph opens" "FLOPs 1.00 M"
press ":set n=12" Enter
shows "an edit of it is shown against the baseline" "FLOPs 3.00 M \(\+2.00M\)"
press ":set n=5" Enter
shows "a refused one" "refused"
shows "keeps the costs" "FLOPs 3.00 M"
press 7
shows "Compare costs the baseline again" "Since the baseline"
press u
shows "and undo returns to it" "FLOPs 1.00 M"

finish
