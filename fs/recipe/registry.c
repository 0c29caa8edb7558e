/* The steps that there are. */
#include "recipe/step.h"

#define POSITIONAL (STEP_NEEDS_ALL | STEP_BY_POSITION)

static const StepKind STEP_KINDS[] = {
    {"filter", plan_filter, "EXPRESSION"},
    {"set", plan_set, "COLUMN = EXPRESSION"},
    {"keep", plan_keep, "COLUMN,..."},
    {"drop", plan_drop, "COLUMN,..."},
    {"rename", plan_rename, "OLD NEW"},
    {"cast", plan_cast, "COLUMN,... TYPE [\"PATTERN\"]"},
    {"trim", plan_trim, "[COLUMN,...]"},
    {"replace", plan_replace, "COLUMN \"REGEX\" with \"TEXT\""},
    {"extract", plan_extract, "NEW,... from COLUMN \"REGEX\""},
    {"split", plan_split, "COLUMN on \"SEPARATOR\" into NEW,..."},
    {"html_decode", plan_html_decode, "[COLUMN,...]"},
    {"html_encode", plan_html_encode, "[COLUMN,...]"},
    {"find", plan_find, "COLUMN:VALUE"},
    {"sort", plan_sort, "COLUMN[:desc],...", STEP_NEEDS_ALL},
    {"distinct", plan_distinct, "[COLUMN,...]", STEP_NEEDS_ALL | STEP_COMPARES_ROWS},
    {"offset", plan_offset, "N", POSITIONAL},
    {"limit", plan_limit, "N", POSITIONAL},
    {"concat", plan_concat, "SOURCE", POSITIONAL | STEP_HAS_SIDE},
    {"zip", plan_zip, "SOURCE", POSITIONAL | STEP_HAS_SIDE},
    {"lookup", plan_lookup, "SOURCE on COLUMN[=ITS_COLUMN],...", STEP_NEEDS_ALL | STEP_HAS_SIDE},
    {0},
};

static const StepKind *find_kind(const char *text)
{
    size_t length = strcspn(text, " \t\r\n");
    for (const StepKind *kind = STEP_KINDS; kind->verb; kind++)
        if (strlen(kind->verb) == length && g_ascii_strncasecmp(text, kind->verb, length) == 0)
            return kind;
    return NULL;
}

static void instruction_free(void *instruction)
{
    g_free(((Instruction *)instruction)->text);
    g_free(((Instruction *)instruction)->place);
    g_free(instruction);
}

Recipe *recipe_new(void)
{
    Recipe *recipe = g_new(Recipe, 1);
    *recipe = (Recipe){g_ptr_array_new_with_free_func(instruction_free), .now = g_get_real_time(),
                       .seed = (uint64_t)g_random_int() << 32 | g_random_int()};
    return recipe;
}

void recipe_free(Recipe *recipe)
{
    if (!recipe)
        return;
    g_ptr_array_unref(recipe->instructions);
    g_free(recipe);
}

void instruction_blame(const Instruction *instruction, GError **error)
{
    g_prefix_error(error, "%s (%.100s): ", instruction->place, instruction->text);
}

bool recipe_add(Recipe *recipe, const char *text, const char *place, GError **error)
{
    Instruction *instruction = g_new(Instruction, 1);
    *instruction = (Instruction){NULL, g_strstrip(g_strdup(text)), g_strdup(place)};
    if ((instruction->kind = find_kind(instruction->text))) {
        g_ptr_array_add(recipe->instructions, instruction);
        return true;
    }
    g_autoptr(GString) verbs = g_string_new(NULL);
    for (const StepKind *kind = STEP_KINDS; kind->verb; kind++)
        g_string_append_printf(verbs, "%s%s", verbs->len ? ", " : "", kind->verb);
    error_set(error, ERROR_DATA, "there is no such step; the steps are %s", verbs->str);
    instruction_blame(instruction, error);
    instruction_free(instruction);
    return false;
}

const Instruction *recipe_find(const Recipe *recipe, StepTraits traits)
{
    for (guint i = 0; recipe && i < recipe->instructions->len; i++)
        if (((Instruction *)recipe->instructions->pdata[i])->kind->traits & traits)
            return recipe->instructions->pdata[i];
    return NULL;
}

char *step_side(const char *text)
{
    text += strspn(text, " \t");
    const StepKind *kind = find_kind(text);
    const char *at = kind && kind->traits & STEP_HAS_SIDE ? text + strlen(kind->verb) : NULL;
    return at ? word_parse(&at, "") : NULL;
}
