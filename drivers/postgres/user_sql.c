/* Parameters in the SQL that users write, and their statements. */
#include "postgres.h"

char *pg_number_parameters(Postgres *pg, const char *sql, GPtrArray *values, GError **error)
{
    g_autoptr(GString) numbered = g_string_new(NULL);
    const char *copied = sql;
    int count = 0;
    int brackets = 0;
    for (Token token = sql_token(sql, SQL_RICH_STRINGS); token.kind != TOKEN_END;
         token = sql_token(token_end(token), SQL_RICH_STRINGS)) {
        brackets += token_is(token, "[") - token_is(token, "]");
        if (token_is(token, "$"))
            return fail_null(error, ERROR_DATA, "the SQL has a parameter such as $1; write it as :NAME");
        Token word = token_is(token, ":") ? sql_token(token_end(token), SQL_RICH_STRINGS) : token;
        if (word.kind != TOKEN_WORD || word.start != token_end(token))
            continue;
        g_autofree char *name = token_text(word);
        /* Between brackets a colon makes a slice, unless a parameter has that name. */
        if (brackets && !options_parameter(pg->base.parameters, name, NULL))
            continue;
        const char *value = values ? options_parameter(pg->base.parameters, name, error) : "";
        if (!value)
            return NULL;
        if (values)
            g_ptr_array_add(values, (char *)value);
        g_string_append_printf(numbered, "%.*s $%d ", (int)(token.start - copied), copied, ++count);
        copied = token_end(word);
        token = word;
    }
    if (values)
        g_ptr_array_add(values, NULL);
    return g_strconcat(numbered->str, copied, NULL);
}

static PGresult *execute_one(Postgres *pg, const char *statement, GError **error)
{
    if (sql_controls_transaction(statement, SQL_RICH_STRINGS) ||
        token_is(sql_token(statement, SQL_RICH_STRINGS), "COPY"))
        return fail_null(error, ERROR_DATA,
                         "the SQL runs inside the job's transaction, and may not begin or end one, or COPY; "
                         "take that statement out");
    if (token_is(sql_token(statement, SQL_RICH_STRINGS), "DEALLOCATE"))
        return fail_null(
            error, ERROR_DATA,
            "the SQL shares its session with the job, and may not DEALLOCATE; take that statement out");
    g_autoptr(GPtrArray) values = g_ptr_array_new();
    g_autofree char *sql = pg_number_parameters(pg, statement, values, error);
    return sql ? pg_query(pg, sql, (const char *const *)values->pdata, error) : NULL;
}

Answer *pg_answer(Connection *db, const char *statement, const char *const *values, GError **error)
{
    g_autoptr(PGresult) result =
        values ? pg_query(pg_of(db), statement, values, error) : execute_one(pg_of(db), statement, error);
    if (!result)
        return NULL;
    Answer *answer = answer_new();
    *answer =
        (Answer){answer->cells, (size_t)PQnfields(result), (size_t)PQntuples(result), pg_changed(result)};
    for (int row = 0; row < PQntuples(result); row++)
        for (int column = 0; column < PQnfields(result); column++)
            g_ptr_array_add(answer->cells, pg_text(result, row, column));
    return answer;
}

bool pg_execute(Connection *db, const char *statements, GError **error)
{
    g_auto(GStrv) each = sql_split_statements(statements, SQL_RICH_STRINGS);
    for (char **statement = each; *statement; statement++)
        if (!pg_succeeded(execute_one(pg_of(db), *statement, error)))
            return false;
    return true;
}
