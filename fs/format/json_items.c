/* Takes a small JSON document apart, a level at a time. */
#include <string.h>

#include "format/json.h"

static void item_clear(void *item)
{
    g_free(((JsonItem *)item)->key);
    g_free(((JsonItem *)item)->json);
}

static char *copy_with_slack(const char *text, size_t length)
{
    return memcpy(g_malloc0(length + BUFFER_SLACK), text, length);
}

char *json_text_of(const char *json)
{
    if (!json || *json != '"')
        return NULL;
    g_autofree char *text = g_malloc0(strlen(json) + BUFFER_SLACK);
    return json_unescape(text, json + 1, strlen(json) - 2) ? g_steal_pointer(&text) : NULL;
}

GArray *json_items(const char *json, char opener, const char **problem)
{
    g_autofree char *text = copy_with_slack(json, strlen(json));
    const char *end = text + strlen(json), *at = json_skip_space(text, end);
    if (!(*problem = json_check(text, strlen(json))) && *at != opener)
        *problem = opener == '{' ? "is not an object" : "is not an array";
    if (*problem)
        return NULL;
    GArray *items = g_array_new(false, false, sizeof(JsonItem));
    g_array_set_clear_func(items, item_clear);
    for (g_autofree char *key = NULL;
         !strchr("]}", *at) && !strchr("]}", *(at = json_skip_space(at + 1, end)));) {
        const char *stop = json_skip_value(at, end, problem);
        JsonItem item = {key, copy_with_slack(at, (size_t)(stop - at))};
        key = NULL;
        if (*(at = json_skip_space(stop, end)) == ':') {
            key = json_text_of(item.json);
            key = key ? key : g_strdup(item.json);
            item_clear(&item);
        } else {
            g_array_append_val(items, item);
        }
    }
    return items;
}

const char *json_member(const GArray *items, const char *key)
{
    for (guint i = 0; items && i < items->len; i++)
        if (strcmp(g_array_index(items, JsonItem, i).key, key) == 0)
            return g_array_index(items, JsonItem, i).json;
    return NULL;
}

char *json_quote(const char *text)
{
    g_auto(Buffer) json = {0};
    json_append_text(&json, text);
    return g_strndup(json.data, json.length);
}

bool json_object_is_open(const char *text)
{
    const char *at = json_skip_space(text, text + strlen(text));
    if (*at != '{')
        return !*at;
    size_t depth = 0;
    for (bool in_string = false; *at; at++) {
        if (in_string && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            in_string = !in_string;
        else if (!in_string && strchr("{[", *at))
            depth++;
        else if (!in_string && strchr("}]", *at) && !--depth)
            return false;
    }
    return true;
}
