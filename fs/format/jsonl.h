/* JSON Lines: one object a row. */
#pragma once

#include "format/format.h"

/* The only key of an object that stands for a value which its column's type would not explain. */
#define TAG_BLOB "$blob"
#define TAG_REAL "$real"
#define TAG_TEXT "$text"

#define JSONL_FROM_ARRAY "jq -c '.[]' in.json > out.jsonl"

Shape *jsonl_find_columns(ByteSource *bytes, const ReadPlan *plan, uint64_t rows, GError **error);
FileReader *jsonl_open_reader(const Format *format, ByteSource *bytes, const ReadPlan *plan, GError **error);
RowWriter *jsonl_open_writer(const Format *format, const Shape *shape, const Options *options);

/* Makes a value that was read without a target what it would have been if read for this column. */
void jsonl_suit_value(Batch *batch, const Column *column, Value *value);
