/* A grid of styled characters. Charts and the explorer draw on one; only the terminal knows about colours. */
#ifndef DRAW_CANVAS_H
#define DRAW_CANVAS_H

#include "base/text.h"

enum style {
    STYLE_PLAIN,
    STYLE_DIM,
    STYLE_STRONG,
    STYLE_ACCENT,
    STYLE_EDITED,
    STYLE_BETTER,
    STYLE_WORSE,
    STYLE_WARNING,
    STYLE_COMPUTE,
    STYLE_MEMORY,
    STYLE_OVERHEAD,
    STYLE_COUNT,
    STYLE_SELECTED = 0x80, /* added to any of the others */
};

/* The second half of a wide character has code 0. */
struct glyph {
    uint32_t code, accent; /* the accent is a combining character, or 0 */
    uint8_t style;
};

struct canvas {
    int width, height;
    bool ascii;
    struct glyph *glyphs;
};

struct box {
    int x, y, width, height;
};

/* A character for a chart, with the one that stands for it in ASCII. */
struct mark {
    uint32_t fancy;
    char plain;
    int style;
};

struct canvas canvas_new(struct arena *arena, int width, int height, bool ascii);

static inline struct glyph *canvas_at(const struct canvas *canvas, int x, int y)
{
    return x >= 0 && x < canvas->width && y >= 0 && y < canvas->height ? &canvas->glyphs[y * canvas->width + x] : NULL;
}

static inline struct box canvas_box(const struct canvas *canvas)
{
    return (struct box){0, 0, canvas->width, canvas->height};
}

/* What is left of a box under its first rows. */
static inline struct box box_below(struct box box, int rows)
{
    return (struct box){box.x, box.y + rows, box.width, box.height - rows};
}

static inline struct box box_top(struct box box, int rows)
{
    return (struct box){box.x, box.y, box.width, rows};
}

/* Draws `fancy`, or `plain` on an ASCII canvas. */
void canvas_mark(struct canvas *canvas, int x, int y, uint32_t fancy, char plain, int style);

static inline void canvas_put(struct canvas *canvas, int x, int y, struct mark mark)
{
    canvas_mark(canvas, x, y, mark.fancy, mark.plain, mark.style);
}

/* The top of a column, so many eighths high. */
static inline struct mark partial_mark(struct mark whole, int eighths)
{
    return (struct mark){(uint32_t)(0x2580 + eighths), (char)(eighths < 4 ? '_' : whole.plain), whole.style};
}

/* Draws up to column `end`, with control characters as '?'. Returns the column after the last drawn. */
int canvas_text(struct canvas *canvas, int x, int y, int end, const char *text, int style);
void canvas_bar(struct canvas *canvas, int x, int y, int width, double share, int style);
void canvas_rule(struct canvas *canvas, struct box box);
void canvas_clear(struct canvas *canvas, struct box box);
void canvas_paste(struct canvas *canvas, int x, int y, const struct canvas *part);
void canvas_select(struct canvas *canvas, int x, int y, int width);

/* A row as text, without trailing spaces. */
const char *canvas_line(const struct canvas *canvas, struct arena *arena, int y);
void canvas_write(FILE *out, const struct canvas *canvas, struct arena *arena);

#endif
