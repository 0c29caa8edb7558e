/* Values as bytes that sort as the values do: NULL, numbers, times, text, and then blobs. Equal numbers have
 * equal bytes, whatever their kinds. No key is the start of another, so keys can follow each other. */
#pragma once

#include "spoolfs/shape.h"
#include "spoolfs/value.h"

/* The column, if given, says whether text stands for a time. */
void order_key_append(Buffer *key, const Value *value, const Column *column);

/* Whether a field is a number, and not a code such as 007, +1, 1e5, or more digits than an integer has. */
bool field_is_number(const Value *field);
