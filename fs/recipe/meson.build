html_entities = custom_target('html_entities.inc', output: 'html_entities.inc', capture: true,
  command: [import('python').find_installation(), files('html_entities.py')])

recipe_sources = [html_entities, files(
  'cast_step.c', 'column_steps.c', 'combine_steps.c', 'expression_steps.c', 'expression_text.c', 'flow.c', 'html_steps.c',
  'lookup_step.c', 'order_steps.c', 'planner.c', 'pushdown.c', 'regex_steps.c', 'registry.c', 'row_steps.c',
  'spool_vfs.c', 'stepped_feed.c', 'suggest.c', 'survey.c', 'text_steps.c', 'upstream.c', 'words.c',
  'workbench.c')]
