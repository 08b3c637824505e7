#include "harness_screen.h"

/* At the last place on the screen, above the status line if it can, that has the text after the word's mark. */
static void point(struct test *test, struct app *app, const char *word)
{
    struct canvas canvas = canvas_new(&test->arena, LEAST_WIDTH, LEAST_HEIGHT, true);
    app_draw(app, &canvas);
    for (int step = 0; step < canvas.height; step++) {
        int y = step < canvas.height - 2 ? canvas.height - 3 - step : step;
        const char *line = canvas_line(&canvas, &test->arena, y), *found = strstr(line, word + 1);
        if (!found)
            continue;
        if (word[0] == '@')
            app_click(app, (int)(found - line), y);
        else
            app_scroll(app, (int)(found - line), y, 1);
        return;
    }
    fail(&test->fault, NOWHERE, "'%s' is not on the screen", word + 1);
}

static void finish_work(struct app *app)
{
    while (app_work(app))
        continue;
}

static void press(struct test *test, struct app *app, const char *word)
{
    if (word[0] == '@' || word[0] == '%')
        point(test, app, word);
    else if (equal(word, "..."))
        finish_work(app);
    else if (word[0] != '=' || !word[1])
        app_key(app, key_named(word, strlen(word)));
    for (const char *typed = word + 1; word[0] == '=' && *typed; typed++)
        app_key(app, *typed);
    struct canvas canvas = canvas_new(&test->arena, LEAST_WIDTH, LEAST_HEIGHT, true);
    app_draw(app, &canvas);
}

void press_keys(struct test *test, struct app *app, const char *keys)
{
    string_array words = split_list(&test->arena, keys, " ");
    for (int i = 0; *keys && i < words.count; i++)
        press(test, app, words.at[i]);
}

const char *screen_of(struct test *test, struct app *app)
{
    struct canvas canvas = canvas_new(&test->arena, LEAST_WIDTH, LEAST_HEIGHT, true);
    struct text screen = {.arena = &test->arena};
    finish_work(app);
    app_draw(app, &canvas);
    for (int y = 0; y < canvas.height; y++) {
        text_add(&screen, "#");
        for (const char *at = canvas_line(&canvas, &test->arena, y); *at; at++)
            text_add_span(&screen, at, *at != ' ' || at[1] != ' ');
        text_add(&screen, " \n");
    }
    return text_string(&screen);
}

struct app *open_app(struct test *test, const char *path, const char *profile, const char *settings)
{
    struct request request = request_for(test, path, settings);
    request.profile = profile;
    struct app *app = app_open(&test->fault, &request, &DEFAULT_REPORT_OPTIONS);
    screen_of(test, app);
    return app;
}

void play(struct test *test, const char *path, const char *profile, const struct scene *scene)
{
    struct app *app = open_app(test, path, profile, scene->settings);
    string_array wanted = split_list(&test->arena, scene->wanted, "\n");
    press_keys(test, app, scene->keys);
    const char *screen = screen_of(test, app), *missed = NULL;
    for (int i = 0; i < wanted.count; i++)
        if (wanted.at[i][0] == '!' ? strstr(screen, wanted.at[i] + 1) != NULL : !strstr(screen, wanted.at[i]))
            missed = wanted.at[i];
    if (!check(test, !missed, "%s", scene->label))
        printf("# wanted: %s\n%s", missed, screen);
    app_close(app);
}

void press_at_random(struct test *test, const char *path, const char *settings, const char *choices, int presses)
{
    string_array keys = split_list(&test->arena, choices, " ");
    struct app *app = open_app(test, path, NULL, settings);
    int lacking = 0;
    uint64_t seed = 1;
    for (int i = 0; i < presses; i++) {
        seed = hash_mix(seed, 1);
        const char *key = keys.at[(seed >> 20) % (uint64_t)keys.count];
        struct arena arena = {0};
        struct canvas canvas =
            canvas_new(&arena, i % 7 ? 80 + i % 90 : 1 + i % 80, i % 11 ? 24 + i % 30 : 1 + i % 24, i % 2);
        int x = (int)(seed >> 40) % 100, y = (int)(seed >> 50) % 22;
        if (i % 5 == 0)
            app_click(app, x, y);
        else if (i % 13 == 0)
            app_scroll(app, x, y, i % 2 ? 1 : -1);
        else
            app_key(app, key_named(key, strlen(key)));
        app_work(app);
        app_draw(app, &canvas);
        lacking += canvas.width >= LEAST_WIDTH && canvas.height >= LEAST_HEIGHT &&
                   !strstr(canvas_line(&canvas, &arena, canvas.height - 1), "quit");
        arena_free(&arena);
    }
    check_equal(test, lacking, 0,
                arena_printf(&test->arena, "whatever is pressed, the footer shows how to quit (%s)", settings));
    app_close(app);
}
