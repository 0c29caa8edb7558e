#include "suites.h"

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_calendar_tests();
    add_ddl_tests();
    add_definition_tests();
    add_names_tests();
    add_numbers_tests();
    add_options_tests();
    add_portable_tests();
    add_scan_tests();
    add_shortcuts_tests();
    add_sql_text_tests();
    return g_test_run();
}
