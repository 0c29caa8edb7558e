subdir('format/ddl')
subdir('recipe')

# From the lowest layer up.
engine_sources = files(
  'core/answer.c', 'core/batch.c', 'core/buffer.c', 'core/calendar.c', 'core/cancel.c', 'core/command.c', 'core/error.c', 'core/message.c',
  'core/demands.c', 'core/host.c',
  'core/names.c',
  'core/number_parse.c', 'core/number_print.c', 'core/option_keys.c', 'core/options.c', 'core/shape.c',
  'core/sql_text.c', 'core/streams.c', 'core/table.c', 'core/type.c', 'core/utf8.c', 'core/value.c',
  'core/spec.c', 'core/sql_format.c', 'core/vectors.c', 'core/watch.c',
  'format/array.c', 'format/csv_header.c', 'format/csv_names.c', 'format/csv_reader.c',
  'format/csv_record.c',
  'format/csv_writer.c', 'format/encoding.c', 'format/format.c', 'format/json.c', 'format/json_items.c', 'format/jsonl_reader.c',
  'format/jsonl_writer.c', 'format/text_input.c', 'format/zstd.c',
  'catalog/listing.c', 'catalog/path.c', 'catalog/place.c', 'catalog/source.c',
  'steps/checksum.c', 'steps/match.c', 'steps/order_key.c',
  'steps/conform.c', 'steps/fingerprint.c', 'steps/infer.c',
  'steps/fit_loose.c', 'steps/fit_numbers.c', 'steps/fit_times.c', 'steps/fit_typed.c',
  'steps/present.c', 'steps/shortcut.c', 'steps/spelling_numbers.c', 'steps/spelling_times.c',
  'staging/ask.c', 'staging/bookmarks.c', 'staging/built_in.c', 'staging/judge.c', 'staging/keys.c', 'staging/rules.c',
  'staging/stage.c', 'staging/strategy.c', 'staging/template.c', 'staging/violations.c',
  'journals/journal.c', 'journals/subscribers.c',
  'copy/screen.c', 'copy/range_feed.c', 'copy/table_supply.c', 'copy/unseen_feed.c', 'copy/write_staged.c',
  'copy/batch_spool.c', 'copy/create.c', 'copy/export.c', 'copy/file_feed.c', 'copy/load.c',
  'copy/mapping.c', 'copy/output.c', 'copy/pump.c', 'copy/reading.c', 'copy/spool.c', 'copy/table_feed.c',
  'copy/file_sink.c', 'copy/joined_feed.c', 'copy/sifting_sink.c', 'copy/sliced_feed.c',
  'copy/store.c', 'copy/store_read.c', 'copy/store_stripes.c', 'copy/store_write.c', 'copy/stored_feed.c', 'copy/write.c',
  'copy/key_form.c', 'copy/key_lookup.c', 'copy/key_set.c', 'copy/label_check.c',
  'copy/rehearsal.c', 'copy/row_check.c', 'copy/validate.c',
  'services/batches.c', 'services/build.c', 'services/interfaces.c', 'services/manifest.c', 'services/publish.c',
  'services/service.c', 'services/sheets.c', 'services/versions.c',
  'transfer/service_batch.c', 'transfer/check.c', 'transfer/compare.c', 'transfer/crew.c', 'transfer/cuts.c', 'transfer/definitions.c',
  'transfer/deal.c', 'transfer/deal_marks.c', 'transfer/marks.c', 'transfer/share.c',
  'transfer/drafts.c', 'transfer/dry_run.c', 'transfer/inputs.c', 'transfer/inputs_files.c',
  'transfer/inputs_tables.c', 'transfer/load_shards.c', 'transfer/load_whole.c', 'transfer/location.c',
  'transfer/order.c', 'transfer/pieces.c', 'transfer/progress.c', 'transfer/report.c', 'transfer/waves.c',
  'transfer/to_files.c', 'transfer/to_tables.c', 'transfer/transaction.c', 'transfer/transfer.c',
  'transfer/units.c', 'transfer/units_files.c', 'transfer/units_tables.c',
  'transfer/audit.c', 'transfer/cursor.c', 'transfer/error_rows.c', 'transfer/error_table.c',
  'transfer/increments.c', 'transfer/recycle.c', 'transfer/terms.c',
  'transfer/origin.c', 'transfer/pipe_files.c', 'transfer/pipe_reads.c', 'transfer/pipe_start.c', 'transfer/unfold.c',
  'remote/brief.c', 'remote/follower.c', 'remote/host_dealer.c', 'remote/host_run.c', 'remote/perform.c',
  'remote/protocol.c', 'remote/reporter.c', 'remote/serve.c', 'remote/slurm.c',
  'tree/activity.c', 'tree/definition_files.c', 'tree/export_content.c', 'tree/journals.c', 'tree/provider.c',
  'tree/queries.c', 'tree/rows_intake.c', 'tree/tables.c', 'tree/saved_text.c', 'tree/tree.c',
  'tree/control_file.c', 'tree/query_check.c', 'tree/services.c',
  'pipes/pipes_folder.c',
  'jobs/control_files.c', 'jobs/saved_jobs.c', 'jobs/history.c', 'jobs/jobs.c', 'jobs/jobs_folder.c',
  'jobs/needs.c', 'jobs/notices.c', 'jobs/reports.c', 'jobs/run.c', 'jobs/run_files.c', 'jobs/schedule.c',
  'jobs/settle.c',
  'jobs/job_names.c', 'jobs/state_file.c', 'jobs/strategies_folder.c', 'jobs/streams.c', 'jobs/tallies.c')

zstd = dependency('libzstd')
fuse = dependency('fuse3', version: '>= 3.14', include_type: 'system')

engine = declare_dependency(
  link_whole: [drivers, static_library('engine', engine_sources, ddl_sources, recipe_sources,
    include_directories: [contracts, layers], dependencies: [base, zstd, sqlite])],
  include_directories: [contracts, layers],
  dependencies: base)

subdir('mount')

cli_sources = mount_sources + files(
  'cli/config.c', 'cli/daemon.c', 'cli/main.c', 'cli/mount_command.c', 'cli/progress_bar.c', 'cli/run_command.c',
  'web/nginx.c', 'web/openapi.c', 'web/survey.c',
  'cli/arguments.c', 'cli/fstab.c', 'cli/help.c', 'cli/mount_helper.c', 'cli/publish_command.c', 'cli/setup.c', 'cli/sources.c')
