#include "output/html.h"

#include "explain/explain.h"
#include "search/bounds.h"

#include <inttypes.h>

/* The build makes these from html.css and html*.js. */
extern const unsigned char page_style[], page_script[];

static const struct page_part {
    const char *id, *title, *about, *markup;
    const char *if_empty; /* in place of the rest when the data under its id is null; NULL if it never is */
} sections[] = {
    {"tree", "Where the time goes", "Click a heading to sort, a block to fold it, and a node for its formulas.",
     "<div class=tools><button data-tree=block>By block</button><button data-tree=op>By operator</button>"
     "<button data-open=all>Open all</button><button data-open>Close all</button>"
     "<input type=search placeholder=Filter aria-label=Filter size=12></div>\n"
     "<div class=scrolls><table><thead><tr></tr></thead><tbody></tbody></table></div>",
     NULL},
    {"flame", "Flame graph", "The same rows, each as wide as its time. Click one to zoom, and the top one to go back.",
     "<svg role=img aria-label='Flame graph'></svg><div class=legend></div>", NULL},
    {"roofline", "Roofline", "Launches that do the same work are one spot, and a larger spot takes more time.",
     "<svg role=img aria-label=Roofline></svg><div class=legend></div>",
     "No launch has both arithmetic and traffic, so there is nothing to plot."},
    {"memory", "Memory", "What is resident at each step of the run.",
     "<label class=tools><input type=checkbox>Only what comes and goes</label>\n"
     "<svg role=img aria-label=Memory></svg><div class=legend></div>",
     "A trace does not say which call reads which tensor, so what is in memory is not known."},
    {"timeline", "Timeline",
     "Double-click, or turn the wheel with Ctrl, to zoom; drag to move. The shares are of the device's time in view.",
     "<div class=tools><button data-zoom=0.5>Zoom in</button><button data-zoom=2>Zoom out</button>"
     "<button data-zoom=1e12>Whole run</button></div>\n"
     "<svg role=img aria-label=Timeline></svg><div class=legend></div>",
     "Nothing is launched, so there is no timeline."},
};

static const char *html_quoted(struct arena *arena, const char *string)
{
    struct text quoted = {.arena = arena};
    for (const char *at = printable(arena, string); *at; at++) {
        if (strchr("&<>\"'=", *at))
            text_printf(&quoted, "&#%d;", *at);
        else
            text_add_span(&quoted, at, 1);
    }
    return text_string(&quoted);
}

static void write_pair(FILE *out, struct arena *arena, const char *name, const char *value)
{
    fprintf(out, "<div><dt>%s</dt><dd>%s</dd></div>\n", html_quoted(arena, name), html_quoted(arena, value));
}

static void write_total(FILE *out, const struct result *result, struct arena *arena, const struct total *total)
{
    double value = total_value(&result->summary, total);
    struct memory_room room = room_for(result, total);
    fprintf(out, "<div><dt>%s</dt><dd title=\"%s\">%s", html_quoted(arena, title_in_result(result, total, arena)),
            format_grouped(value).text, html_quoted(arena, format_unit(value, total->unit).text));
    if (lacks_room(room.headroom))
        fprintf(out, " <small class=bad>of %s, %s</small>", format_unit(room.capacity, UNIT_BYTES).text,
                headroom_verdict(room.headroom));
    else if (room.headroom == HEADROOM_ENOUGH)
        fprintf(out, " <small>of %s</small>", format_unit(room.capacity, UNIT_BYTES).text);
    const char *likely = likely_text(arena, &result->summary, total);
    if (likely)
        fprintf(out, " <small>likely %s</small>", html_quoted(arena, likely));
    fputs("</dd></div>\n", out);
}

static void write_range(FILE *out, const struct result *result, struct arena *arena)
{
    string_array lines = {0};
    add_range_lines(&lines, result, arena);
    fputs("<details><summary>What widens the likely range</summary>\n", out);
    for (int i = 1; i < lines.count; i++)
        fprintf(out, "<p>%s</p>\n", html_quoted(arena, lines.at[i] + strspn(lines.at[i], " ")));
    fputs("</details>\n", out);
}

static void write_summary(FILE *out, const struct result *result, struct arena *arena)
{
    const struct summary *summary = &result->summary;
    for (int headlines = 1; headlines >= 0; headlines--) {
        fputs(headlines ? "<dl id=totals>\n" : "<dl class=brief>\n", out);
        for (const struct total *total = totals; total->key; total++)
            if (total_is_shown(result, total) && total_is_headline(total) == headlines)
                write_total(out, result, arena, total);
        fputs("</dl>\n", out);
    }
    if (summary->likely_high > 0)
        write_range(out, result, arena);
    if (summary->unknown_nodes)
        fprintf(out, "<p class=bad>These totals lack %s.</p>\n",
                counted(arena, summary->unknown_nodes, "unknown node"));
    for (int i = 0; i < result->warnings.count; i++)
        fprintf(out, "%s<li>%s</li>\n%s", i ? "" : "<ul class=warnings>\n", html_quoted(arena, result->warnings.at[i]),
                i + 1 < result->warnings.count ? "" : "</ul>\n");
}

/* The device's fields are those of the JSON report that are numbers. */
static void write_device(FILE *out, struct arena *arena, json_t *fields, const char *prefix)
{
    const char *key;
    json_t *value;
    json_object_foreach (fields, key, value) {
        double number = json_number_value(value);
        if (number)
            write_pair(out, arena, arena_printf(arena, "%s%s", prefix, key),
                       (number < 1e7 ? format_grouped(number) : format_unit(number, UNIT_COUNT)).text);
    }
}

static void write_settings(FILE *out, const struct result *result, struct arena *arena)
{
    const struct graph *graph = result_graph(result);
    json_t *head = json_report_head(result), *device = json_object_get(head, "device");
    fputs("<section id=settings><h2>Settings</h2>\n<dl class=brief>\n", out);
    write_pair(out, arena, "preset", result->config.device.name);
    write_pair(out, arena, "fusion", result->config.heuristic.name);
    write_pair(out, arena, "dtype", dtype_name(result->dtype));
    EACH (const struct setting, setting, result->config.settings)
        if (!after_prefix(setting->key, "dim.") && !among_words("preset fusion dtype", setting->key))
            write_pair(out, arena, setting->key, setting->value);
    EACH (const struct setting, setting, result->config.stack.settings)
        if (!after_prefix(setting->key, "dim.") && !among_words("preset fusion dtype", setting->key) &&
            !settings_find(&result->config.settings, setting->key))
            write_pair(out, arena, setting->key, setting->value);
    for (int i = 0; i < graph->top.dims.list.count; i++)
        write_pair(out, arena, arena_printf(arena, "dim.%s", graph_dim_name(graph, i)),
                   arena_printf(arena, "%" PRId64, result_dim(result, i)));
    fputs("</dl>\n<details><summary>The device</summary><dl class=brief>\n", out);
    write_device(out, arena, device, "");
    write_device(out, arena, json_object_get(device, "matrix_gflops"), "matrix_gflops.");
    write_device(out, arena, json_object_get(device, "weights"), "weight.");
    fputs("</dl></details></section>\n", out);
    json_decref(head);
}

/* No text in the data can end its element, or look like markup, since it has no < or =. */
static int write_inert(const char *text, size_t size, void *out)
{
    for (const char *at = text; at < text + size; at++) {
        if (*at == '<' || *at == '=')
            fprintf(out, "\\u%04x", *at);
        else
            fputc(*at, out);
    }
    return ferror(out) ? -1 : 0;
}

static void write_head(FILE *out, const struct result *result, struct arena *arena)
{
    const char *name = result_graph(result)->name, *title = html_quoted(arena, name);
    const char *setup =
        arena_printf(arena, "%s  %s", describe_setup(result, arena) + strlen(name), describe_dims(result, arena));
    fprintf(out,
            "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
            "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
            "<meta http-equiv=Content-Security-Policy "
            "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
            "<title>%s - graphcost</title>\n<style>\n%s</style>\n<header><h1>%s</h1><p>%s</p>\n<nav>",
            title, (const char *)page_style, title, html_quoted(arena, setup + strspn(setup, " ")));
    for (size_t i = 0; i < LENGTH(sections); i++)
        fprintf(out, "<a href=#%s>%s</a>", sections[i].id, sections[i].title);
    fputs("<a href=#settings>Settings</a></nav></header>\n", out);
}

void write_page(FILE *out, const struct result *result, struct arena *arena, const struct report_options *options)
{
    json_t *data = page_data(result, arena, options);
    write_head(out, result, arena);
    write_summary(out, result, arena);
    fputs("<noscript><p>The tree and the charts need JavaScript.</p></noscript>\n", out);
    for (const struct page_part *section = sections; section < sections + LENGTH(sections); section++) {
        bool is_empty = section->if_empty && json_is_null(json_object_get(data, section->id));
        fprintf(out, "<section id=%s><h2>%s</h2>\n<p>%s</p>\n%s</section>\n", section->id, section->title,
                is_empty ? section->if_empty : section->about, is_empty ? "" : section->markup);
    }
    write_settings(out, result, arena);
    fputs("<footer>Predicted by graphcost " PACKAGE_VERSION ".</footer>\n<div id=tip hidden></div>\n"
          "<script id=data type=application/json>",
          out);
    json_dump_callback(data, write_inert, out, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    fprintf(out, "</script>\n<script>\n%s</script>\n</html>\n", (const char *)page_script);
    json_decref(data);
}
