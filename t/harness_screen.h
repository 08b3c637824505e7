/* The explorer under scripted keys, on a canvas of the least size. */
#ifndef T_HARNESS_SCREEN_H
#define T_HARNESS_SCREEN_H

#include "harness.h"

/* `keys` are named as in the help, and a word after = is typed. One after @ is clicked, and over one after % the
 * wheel turns down. Three dots wait for the work that is done between keys. Each line of `wanted` must be on the
 * screen, where runs of spaces count as one; a line after ! must not be. */
struct scene {
    const char *label, *settings, *keys, *wanted;
};

void play(struct test *test, const char *path, const char *profile, const struct scene *scene);

/* The steps of a scene. `profile` may be NULL. */
struct app *open_app(struct test *test, const char *path, const char *profile, const char *settings);
void press_keys(struct test *test, struct app *app, const char *keys);
const char *screen_of(struct test *test, struct app *app);

/* Keys from `choices`, clicks and the wheel, at many sizes. Under the sanitizers this finds what no scene thought of.
 */
void press_at_random(struct test *test, const char *path, const char *settings, const char *choices, int presses);

#endif
