/* Arrays travel as `{1,"a b",NULL}` literals, and are JSON arrays in JSON Lines. */
#pragma once

#include "spoolfs/shape.h"
#include "spoolfs/value.h"

typedef enum { ARRAY_END, ARRAY_MARK, ARRAY_NULL, ARRAY_ELEMENT } ArrayToken;

/* Takes the next part of a literal: a brace or a comma, NULL, or an element. `text` gets what it says. */
ArrayToken array_next(const char **at, const char *end, Buffer *text);

void array_append_element(Buffer *literal, const char *text, size_t length);

/* An array with bounds of its own, as in `[0:1]={1,2}`, has no JSON form, and becomes a string. */
void array_append_as_json(Buffer *out, const char *literal, size_t length, TypeKind element);

/* `json` has been checked. False if one of its strings is no text. */
bool array_append_from_json(Buffer *literal, const char *json, size_t length);
