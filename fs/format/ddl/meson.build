ddl_sources = files(
    'definition_edit.c',
    'definition_json.c',
    'parse.c',
    'parse_column.c',
    'parse_constraint.c',
    'parse_names.c',
    'parser.c',
    'portable.c',
    'print.c',
    'words.c',
)
