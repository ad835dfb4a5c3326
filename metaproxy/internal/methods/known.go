package methods

import "strings"

var (
	unknown = &Method{Label: "unknown"}
	known   = describeAll()
)

func describeAll() map[string]*Method {
	all := map[string]*Method{}
	add := func(method Method, names string) {
		for name := range strings.FieldsSeq(names) {
			method.Label = name
			all[name] = new(method)
		}
	}
	var (
		inArguments   = name{nil, 1, 2}
		inRequest     = name{[]int16{1}, 1, 2}
		afterCatalog  = name{[]int16{1}, 2, 3}
		bare, wrapped = []int16{0}, []int16{0, 1}
	)
	cached := func(table name, at []int16, shape *shape) Method {
		return Method{Effect: Read, names: []name{table}, result: result{at, shape}, cached: true}
	}
	unlessStatistics := func(method Method, flag int16) Method {
		method.statistics = []int16{1, flag}
		return method
	}
	uncached := func(at []int16, shape *shape) Method { return Method{Effect: Read, result: result{at, shape}} }
	write := func(names ...name) Method { return Method{Effect: Write, names: names} }
	tableAt := func(path ...int16) name { return name{path, tableShape.database, tableShape.table} }
	partitionsAt := func(path ...int16) name { return name{path, partitionShape.database, partitionShape.table} }

	add(cached(inArguments, bare, tableShape), "get_table")
	add(unlessStatistics(cached(inRequest, wrapped, tableShape), 7), "get_table_req")
	add(uncached(bare, tableShape), "get_table_objects_by_name")
	add(uncached(wrapped, tableShape), "get_table_objects_by_name_req")
	add(cached(inArguments, bare, partitionShape),
		"get_partition get_partition_by_name get_partitions get_partitions_ps get_partitions_by_filter get_partitions_by_names")
	add(cached(afterCatalog, bare, partitionShape), "get_partitions_by_filter_req")
	add(cached(afterCatalog, wrapped, partitionShape), "get_partition_req get_partitions_req")
	add(cached(inRequest, wrapped, partitionShape), "get_partitions_by_expr")
	add(unlessStatistics(cached(inRequest, wrapped, partitionShape), 4), "get_partitions_by_names_req")
	add(cached(inArguments, nil, nil), "get_partition_names get_partition_names_ps")
	// These hold privileges, which change with no event.
	add(uncached(bare, partitionShape), "get_partition_with_auth get_partitions_with_auth get_partitions_ps_with_auth")
	add(uncached(wrapped, partitionShape), "get_partitions_ps_with_auth_req")

	add(Method{Effect: Read}, `getName getVersion getStatus getStatusDetails getCounters getCounter aliveSince getMetaConf
		get_config_value get_metastore_db_uuid get_catalog get_catalogs get_database get_database_req get_databases get_all_databases
		get_tables get_all_tables get_tables_by_type get_tables_ext get_table_meta get_table_names_by_filter
		get_materialized_views_for_rewriting get_all_materialized_view_objects_for_rewriting get_materialization_invalidation_info
		get_fields get_fields_req get_fields_with_environment_context get_schema get_schema_req get_schema_with_environment_context
		get_partition_names_req get_partition_names_ps_req fetch_partition_names_req get_partition_values get_num_partitions_by_filter
		get_partitions_pspec get_part_specs_by_filter get_partitions_spec_by_expr get_partitions_with_specs
		partition_name_to_vals partition_name_to_spec partition_name_has_valid_characters isPartitionMarkedForEvent
		get_table_column_statistics get_partition_column_statistics get_table_statistics_req get_partitions_statistics_req get_aggr_stats_for
		get_primary_keys get_foreign_keys get_unique_constraints get_not_null_constraints get_default_constraints get_check_constraints
		get_all_table_constraints get_indexes get_index_names get_index_by_name get_function get_functions get_all_functions
		get_role_names list_roles list_privileges get_privilege_set get_principals_in_role get_role_grants_for_principal
		get_open_txns get_open_txns_info get_open_txns_req get_valid_write_ids show_locks show_compact
		get_current_notificationEventId get_next_notification get_notification_events_count get_active_resource_plan`)

	add(write(inArguments), `alter_partition alter_partitions alter_partition_with_environment_context alter_partitions_with_environment_context
		rename_partition append_partition append_partition_with_environment_context append_partition_by_name
		append_partition_by_name_with_environment_context drop_partition drop_partition_with_environment_context drop_partition_by_name
		drop_partition_by_name_with_environment_context drop_table drop_table_with_environment_context truncate_table
		delete_table_column_statistics delete_partition_column_statistics`)
	add(write(inArguments, tableAt(3)), "alter_table alter_table_with_environment_context alter_table_with_cascade")
	add(write(afterCatalog, tableAt(1, 4)), "alter_table_req")
	add(write(afterCatalog), "alter_partitions_req rename_partition_req")
	add(write(inRequest), "add_partitions_req drop_partitions_req truncate_table_req")
	add(write(tableAt(1)), "create_table create_table_with_environment_context create_table_with_constraints")
	add(write(tableAt(1, 1)), "create_table_req")
	add(write(partitionsAt(1)), "add_partition add_partitions add_partition_with_environment_context")
	add(write(name{[]int16{1, 1}, 2, 3}), "update_table_column_statistics update_partition_column_statistics")
	add(write(name{[]int16{1}, 3, 4}), "fire_listener_event")
	add(write(), `drop_database drop_database_req alter_database exchange_partition exchange_partitions add_partitions_pspec set_aggr_stats_for
		grant_privileges revoke_privileges grant_revoke_privileges grant_role revoke_role grant_revoke_role drop_role`)

	add(Method{Effect: Aside}, `create_database flushCache lock check_lock unlock heartbeat heartbeat_txn_range open_txns commit_txn abort_txn
		abort_txns allocate_table_write_ids get_delegation_token renew_delegation_token cancel_delegation_token`)
	add(Method{Effect: Identify}, "set_ugi")
	add(Method{Effect: Configure}, "setMetaConf")
	add(Method{Effect: Oneway}, "shutdown reinitialize")
	for name := range strings.FieldsSeq(`create_table create_table_with_environment_context drop_table drop_table_with_environment_context
		alter_table alter_table_with_environment_context alter_partition alter_partition_with_environment_context add_partition drop_partition`) {
		all[name].RaisesEvent = true
	}
	return all
}
