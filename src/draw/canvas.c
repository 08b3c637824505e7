#include "draw/canvas.h"

#include <math.h>

struct canvas canvas_new(struct arena *arena, int width, int height, bool ascii)
{
    struct canvas canvas = {width, height, ascii, NEW(arena, struct glyph, width * height)};
    canvas_clear(&canvas, canvas_box(&canvas));
    return canvas;
}

void canvas_mark(struct canvas *canvas, int x, int y, uint32_t fancy, char plain, int style)
{
    struct glyph *glyph = canvas_at(canvas, x, y), *before = canvas_at(canvas, x - 1, y),
                 *after = canvas_at(canvas, x + 1, y);
    if (!glyph)
        return;
    /* Half of a wide character cannot stay. */
    if (!glyph->code && before)
        before->code = ' ';
    if (after && !after->code)
        after->code = ' ';
    *glyph = (struct glyph){canvas->ascii ? (uint32_t)plain : fancy, 0, (uint8_t)style};
}

int canvas_text(struct canvas *canvas, int x, int y, int end, const char *text, int style)
{
    for (struct glyph *last = NULL; *text;) {
        uint32_t code = next_char(&text);
        code = is_control(code) ? '?' : code;
        int width = char_width(code);
        if (x + width > MIN(end, canvas->width))
            break;
        if (!width && last && !canvas->ascii)
            last->accent = code;
        for (int i = 0; i < width; i++)
            canvas_mark(canvas, x + i, y, code, (char)(code < 0x80 ? code : '?'), style);
        if (width == 2 && !canvas->ascii && canvas_at(canvas, x + 1, y))
            canvas_at(canvas, x + 1, y)->code = 0;
        last = width ? canvas_at(canvas, x, y) : last;
        x += width;
    }
    return x;
}

void canvas_bar(struct canvas *canvas, int x, int y, int width, double share, int style)
{
    enum { FULL_BLOCK = 0x2588 }; /* the next seven are each an eighth narrower */
    int eighths = share > 0 ? (int)lround(fmin(share, 1) * width * 8) : 0;
    for (int i = 0; eighths > 0; i++, eighths -= 8)
        canvas_mark(canvas, x + i, y, (uint32_t)(FULL_BLOCK + MAX(8 - eighths, 0)), eighths >= 4 ? '#' : ' ', style);
}

void canvas_rule(struct canvas *canvas, struct box box)
{
    for (int y = box.y; y < box.y + box.height; y++)
        for (int x = box.x; x < box.x + box.width; x++)
            canvas_mark(canvas, x, y, box.width == 1 ? 0x2502 : 0x2500, box.width == 1 ? '|' : '-', STYLE_DIM);
}

void canvas_clear(struct canvas *canvas, struct box box)
{
    for (int y = box.y; y < box.y + box.height; y++)
        for (int x = box.x; x < box.x + box.width; x++)
            canvas_mark(canvas, x, y, ' ', ' ', STYLE_PLAIN);
}

void canvas_paste(struct canvas *canvas, int x, int y, const struct canvas *part)
{
    for (int row = 0; row < part->height; row++)
        for (int column = 0; column < part->width; column++)
            if (canvas_at(canvas, x + column, y + row))
                *canvas_at(canvas, x + column, y + row) = part->glyphs[row * part->width + column];
}

void canvas_select(struct canvas *canvas, int x, int y, int width)
{
    for (int i = x; i < x + width; i++)
        if (canvas_at(canvas, i, y))
            canvas_at(canvas, i, y)->style |= STYLE_SELECTED;
}

const char *canvas_line(const struct canvas *canvas, struct arena *arena, int y)
{
    struct text line = {.arena = arena};
    int end = canvas->width;
    while (end && canvas_at(canvas, end - 1, y)->code == ' ')
        end--;
    for (const struct glyph *glyph = canvas->glyphs + (ptrdiff_t)y * canvas->width; end--; glyph++) {
        if (glyph->code)
            text_add_char(&line, glyph->code);
        if (glyph->accent)
            text_add_char(&line, glyph->accent);
    }
    return text_string(&line);
}

void canvas_write(FILE *out, const struct canvas *canvas, struct arena *arena)
{
    for (int y = 0; y < canvas->height; y++)
        fprintf(out, "%s\n", canvas_line(canvas, arena, y));
}
