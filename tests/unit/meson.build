unit_test_sources = files(
    'main.c',
    'test_calendar.c',
    'test_ddl.c',
    'test_definition.c',
    'test_names.c',
    'test_numbers.c',
    'test_options.c',
    'test_portable.c',
    'test_scan.c',
    'test_shortcuts.c',
    'test_sql_text.c',
)
