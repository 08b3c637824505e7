/* Users' text, made to stay text in each format that graphcost writes. */
#ifndef BASE_QUOTE_H
#define BASE_QUOTE_H

#include "base/arena.h"

/* Safe inside [...] and {...} too. */
const char *yaml_quoted(struct arena *arena, const char *string);
const char *lua_quoted(struct arena *arena, const char *string);

/* A leading apostrophe keeps a spreadsheet from running the cell as a formula. */
const char *csv_quoted(struct arena *arena, const char *string);
const char *markdown_quoted(struct arena *arena, const char *string);

#endif
