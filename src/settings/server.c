/* A server's settings that only make sense together. */
#include "settings/config.h"

#include "base/units.h"

#include <inttypes.h>

void set_prefill(struct setter *setter)
{
    static const char of_whole_server[] =
        "mode stack concurrency request_rate requests seq past generate spread request_delay_ms dim.seq dim.past";
    struct setting setting = setter->setting;
    if (among_words(of_whole_server, setter->rest) || after_prefix(setter->rest, "prefill."))
        fail(setter->fault, setting.place, "%s is the whole server's, so a pool cannot have its own; set %s",
             setter->rest, setter->rest);
    setting.key = setter->rest;
    settings_put(setter->arena, &setter->config->server.prefill, setting);
}

bool has_prompts_pool(const struct config *config)
{
    const struct setting *replicas = settings_find(&config->server.prefill, "replicas");
    return config->server.prefill.count && !(replicas && equal(replicas->value, "0"));
}

static void require_one_load(const struct config *config, struct fault *fault)
{
    const struct server_settings *server = &config->server;
    const char *other = server->requests ? "requests" : "request_rate";
    if (server->concurrency.value && (server->request_rate || server->requests))
        fail(fault, config_setting(config, other)->place,
             "a server has one load, but both concurrency and %s are set; set concurrency=0 to use %s", other, other);
    if (server->request_rate && server->requests)
        fail(fault, config_setting(config, other)->place,
             "a server has one load, but both request_rate and requests are set; set request_rate=0 to use the file");
}

void require_server_sense(const struct config *config, struct fault *fault)
{
    const struct server_settings *server = &config->server;
    int64_t drafted = server->draft_tokens.value;
    if (!is_under_load(config))
        return;
    require_one_load(config, fault);
    if (drafted && !server->accepted)
        fail(fault, config_setting(config, "draft_tokens")->place,
             "what drafts gain depends on the text, so set accepted: the mean tokens that a step yields, from 1 to "
             "%" PRId64,
             drafted + 1);
    if (drafted && (server->accepted < 1 || server->accepted > (double)drafted + 1))
        fail(fault, config_setting(config, "accepted")->place,
             "accepted=%s cannot be: a step yields one token, and at most its draft_tokens more; use 1 to %" PRId64,
             format_exact(server->accepted).text, drafted + 1);
    if (drafted >= server->step_tokens.value)
        fail(fault, config_setting(config, "draft_tokens")->place,
             "a step must hold a request's drafted tokens and one more; raise step_tokens, or lower draft_tokens");
    if (server->draft && !server->draft_tokens.expr)
        fail(fault, config_setting(config, "draft")->place,
             "draft needs draft_tokens, the tokens that it drafts in a step; try draft_tokens=3");
}

bool asks_for_load(const struct config *config)
{
    const struct expr *clients = config->server.concurrency.expr;
    return is_under_load(config) || (config->mode == MODE_SERVE && clients && !equal(clients->text, "0"));
}
