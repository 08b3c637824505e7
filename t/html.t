#!/usr/bin/env bash
# The HTML report: what it holds, that users' text stays text, and with Chromium what its script does.
# shellcheck source=t/tap.sh
. "$(dirname "$0")/tap.sh"

# page_has LABEL CLAIM [FLAGS...]: the data that the page's script draws makes the jq expression true.
# shellcheck disable=SC2016
page_helpers='def near($want): (. - $want | fabs) <= 1e-9 * ($want | fabs);
def cell($name; $key): (.columns | map(.key) | index($key)) as $i | [.trees.block[] | select(.[1][0] == $name)][0][2][$i];'

data_satisfies() {
    graphcost report "$file" "${@:2}" -o page.html || return
    sed -n 's|^<script id=data type=application/json>\(.*\)</script>$|\1|p' page.html | jq -e "$page_helpers $1"
}

page_has() {
    holds "$1" data_satisfies "${@:2}"
}

# use_page [FLAGS...] <SCRIPT: runs the script at the end of the page in Chromium. It calls note(KEY, VALUE).
use_page() {
    local flags=(--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update)
    [ "$(id -u)" != 0 ] || flags+=(--no-sandbox)
    rm -f notes.json
    command -v chromium >/dev/null && graphcost report "$file" "$@" -o used.html || return
    cat >>used.html <<END
<script>
const notes = {}, note = (key, value) => (notes[key] = value), all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((each) => each.textContent), names = () => texts("#tree td:first-child");
const click = (selector, text) => all(selector).find((each) => each.textContent === text).click();
$(cat)
note("broken", all("svg *").some((each) => /NaN|undefined|Infinity/.test(each.outerHTML)));
document.body.replaceChildren(encodeURIComponent(JSON.stringify(notes)));
</script>
END
    timeout 120 chromium "${flags[@]}" --user-data-dir="$scratch/browser" --dump-dom "file://$scratch/used.html" 2>/dev/null |
        sed -n 's|.*<body>\(%7B[^<]*\).*|\1|p' | sed 's/%/\\x/g' | { read -r text && printf '%b' "$text"; } >notes.json
}

# noted LABEL CLAIM
noted() {
    if command -v chromium >/dev/null; then
        holds "$1" jq -en "input | debug | $2" notes.json
    else
        echo "ok $((count += 1)) - $1 # SKIP chromium is not installed"
    fi
}

given <<'END'
name: toy
dims: {n: 100, d: 1000}
inputs: {x: [n, d]}
blocks:
  layer: {inputs: [h], nodes: [{name: fc, op: linear, features: d}, {name: act, op: relu}]}
nodes: [{name: layer, block: layer, repeat: 4}]
END
# A product takes 2 ms and a relu 8 us, each after a launch of 10 us.
page_has "repeats share a row of the tree" 'cell("layer x4"; "latency_ms") | near(4 * (2.01 + 0.018))'
page_has "or have their own" 'cell("layer.3"; "flops") == 2 * 100 * 1000 * 1000 + 100 * 1000' --unfold
page_has "the root is the whole run" 'cell("toy"; "share") | near(1)'
page_has "columns can be chosen" '(.columns | map(.key) | index("macs")) and .sort == "macs"' --sort macs
page_has "the roofline has a spot for each kind of work" \
    '.roofline | (.spots | map(.name)) == ["layer.0-3/fc x4", "layer.0-3/act x4"] and (.spots[0].intensity | near(2e8 / 4.8e6)) and .bandwidth == 1e11'
page_has "memory is split by kind" '.memory | .kinds == ["params", "temporaries"] and .held == [16e6, 8e5]'
page_has "the timeline has every launch" '.timeline.tracks[] | select(.name == "device") | .spans | length == 8'
page_has "and the phases of a step" \
    '.timeline | [.names[.tracks[0].spans[][3]]] == ["forward", "backward", "update"]' mode=train

use_page <<'END'
note("first", names());
click("#tree td", "fc"), note("explained", texts(".explanation p")), note("headings", texts(".explanation h3"));
click("#tree td", "fc"), note("closed", all(".explanation").length);
click("#tree th", "NODE"), note("sorted", names());
click("#tree td", "layer x4"), note("folded", names());
click("#tree button", "By operator"), note("operators", names());
Object.assign(find("#tree input"), { value: "RELU" }).dispatchEvent(new Event("input")), note("filtered", names());
note("widths", all("#flame rect").map((bar) => Number(bar.getAttribute("width")) + 1));
note("spots", all("#roofline circle").length);
note("whole", texts("#timeline .inside"));
click("#timeline button", "Zoom in"), click("#timeline button", "Zoom in"), note("zoomed", texts("#timeline .inside"));
END
noted "in a browser, the tree opens on its slowest rows" '.first == ["layer x4", "fc", "act"]'
noted "a node opens to its explanation" \
    '(.explained | any(endswith("1 x 100 x 1,000 x 1,000 = 100,000,000"))) and (.headings | index("Counts")) and .closed == 0'
noted "a heading sorts it" '.sorted == ["layer x4", "act", "fc"]'
noted "a block folds" '.folded == ["layer x4"]'
noted "it can be by operator, and filtered" '(.operators | index("linear x4")) and .filtered[0] == "relu x4" and all(.filtered[]; test("linear|fc") | not)'
noted "the flame graph is as wide as the time" '.widths[1] / .widths[0] - 2.01 / 2.028 | fabs < 1e-6'
noted "the charts are drawn" '.spots == 2 and .broken == false'
noted "the timeline zooms about its middle" '(.whole | index("layer.0")) and (.zoomed | index("layer.1") and (index("layer.0") | not))'
use_page mode=train pp=2 dp=2 microbatches=4 <<'END'
find("#memory input").click();
note("memory", texts("#memory text")), note("lanes", texts("#timeline .strong"));
END
noted "a pipeline's page names its phases and stages" \
    '(.memory | index("backward") and any(startswith("resident on stage"))) and (.lanes | index("stage 0")) and .broken == false'

prints "the totals are in the page itself" '<dd title="[0-9.]+">8.11 ms' report graph.yaml --format html
prints "and so are the settings" '<dt>dim.n</dt><dd>50</dd>' report graph.yaml --format html n=50
prints "a job that does not fit says so" 'of 10.0 MB, does not fit' report graph.yaml --format html memory_capacity=10MB
omits "it loads nothing" '(src|href)=[^#]|url\(|@import|https?:' report graph.yaml --format html
fails "a sweep has no page" "sweep --format takes table, json, csv or markdown, not 'html'" sweep graph.yaml --over n=2,4 --format html
keeps "nor does a diff" page.html 'diff cannot write a .html file' diff graph.yaml --vs n=2 -o page.html

given <<'END'
name: "</title><b>bold"
inputs: {x: [8, 8]}
nodes:
  - {name: "</script><!--<img src=x>&amp;", op: relu}
  - {name: "<i>\u6295\u5f71", op: unknown}
END
omits "no name becomes markup" '<img|<b>|<i>|<!--|src=x' report graph.yaml --format html
page_has "and each arrives as it was written" \
    '[.trees.op[][1][0]] | index("</script><!--<img src=x>&amp;") and index("<i>\u6295\u5f71")'
use_page <<<'note("names", names()), note("elements", all("img, b, i:not(.legend i)").length);'
noted "a browser shows them as text" '(.names | any(contains("<img src=x>&amp;"))) and .elements == 0'
page_has "an unknown time is not a zero" 'cell("<i>\u6295\u5f71"; "latency_ms") == null and cell("</title><b>bold"; "flops") == 64'
prints "and the totals say what they lack" 'These totals lack 1 unknown node\.' report graph.yaml --format html

{
    echo 'inputs: {x: [8]}'
    echo 'nodes:'
    for i in $(seq 700); do echo "  - {name: n${i}x, op: relu}"; done
} >graph.yaml
page_has "a long list ends in one row for the rest" 'cell("and 200 more"; "flops") == 200 * 8'
{
    echo 'inputs: {x: [8]}'
    echo 'nodes:'
    for i in $(seq 1200); do echo "  - {name: b$((i % 4))x/n${i}x, op: relu, cost: {latency_ms: $i}}"; done
} >graph.yaml
# shellcheck disable=SC2016
page_has "of many nodes, the slowest are explained" \
    '.explained as $e | [$e.nodes[] | $e.lines[.[0]] | capture("/n(?<i>[0-9]+)x").i | tonumber] | length == 1000 and min == 201'

echo '{unconnected: true, inputs: {x: [4]}, nodes: [{name: known, op: exp, in: x}, {name: other, op: unknown, in: x}]}' >graph.yaml
printf 'name,time_ms\nknown,1\nother,3\n' >times.csv
page_has "a trace's page goes by what was measured" '.sort == "excess_ms" and .weighed_by == "measured_ms"' --measured times.csv
omits "and claims no count of params" '<dt>params' report graph.yaml --format html

given <<<'{inputs: {x: [8]}, nodes: [{op: identity}]}'
page_has "a graph that launches nothing has no roofline or timeline" '.roofline == null and .timeline == null'
prints "and says so" 'Nothing is launched' report graph.yaml --format html

explore 80x24 "graphcost graph.yaml"
press ':export shared.html' Enter
shows "the explorer exports a page" 'Wrote shared.html'
holds "which is the same page" cmp shared.html page.html
finish
