/* Values as bytes that sort as the values do: NULL, numbers, times, text, and then blobs. Equal numbers have
 * equal bytes, whatever their kinds. No key is the start of another, so keys can follow each other. */
#pragma once

#include "spoolfs/shape.h"
#include "spoolfs/value.h"

/* The column, if given, says what text stands for. */
void order_key_append(Buffer *key, const Value *value, const Column *column);

/* Bytes that are equal for values that print alike, and have no order. */
void spelling_key_append(Buffer *key, const Value *value);

/* From $1,234.50. The room is SCALAR_TEXT_MAX, and slack. */
Value money_as_number(const Value *money, char *room);

/* Whether a field is a number, and not a code such as 007, +1, 1e5, or more digits than an integer has. */
bool field_is_number(const Value *field);
