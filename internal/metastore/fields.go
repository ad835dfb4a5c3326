package metastore

// The ids of the fields that we read or send, from proto/metastore.thrift.
const (
	resultValue      = 0
	exceptionMessage = 1

	fieldSchemaName = 1
	databaseCatalog = 8

	storageLocation    = 2
	storageInputFormat = 3

	tableName          = 1
	tableDatabase      = 2
	tableCreateTime    = 4
	tableStorage       = 7
	tablePartitionKeys = 8
	tableParameters    = 9
	tableViewOriginal  = 10
	tableViewExpanded  = 11
	tableType          = 12

	partitionValues     = 1
	partitionCreateTime = 4
	partitionStorage    = 6
	partitionParameters = 7

	getTableDatabase     = 1
	getTableName         = 2
	getTableCapabilities = 3
	getTableResultTable  = 1
	capabilitiesValues   = 1
	contextProperties    = 1

	currentEventID     = 1
	eventRequestLast   = 1
	eventRequestMax    = 2
	eventResponseItems = 1

	eventID       = 1
	eventTime     = 2
	eventType     = 3
	eventDatabase = 4
	eventTable    = 5
	eventMessage  = 6
	eventFormat   = 7
	eventCatalog  = 8
)

// method is a call of the metastore's service. Exception ids differ from one method to the next.
type method struct {
	name string
	// notFound is the result field of NoSuchObjectException; zero if it throws none.
	notFound int16
	// writes are never sent twice: a second one would rest on an old read.
	writes bool
	// privileged calls need the rights of a proxy user from Hive 3 on.
	privileged bool
}

var (
	getDatabases         = method{name: "get_all_databases"}
	getDatabase          = method{name: "get_database", notFound: 1}
	getTables            = method{name: "get_all_tables"}
	getTable             = method{name: "get_table_req", notFound: 2}
	getPartitionNames    = method{name: "get_partition_names_ps", notFound: 2}
	getPartitionsByNames = method{name: "get_partitions_by_names", notFound: 2}
	alterPartition       = method{name: "alter_partition_with_environment_context", writes: true}
	alterTable           = method{name: "alter_table_with_environment_context", writes: true}
	getCurrentEventID    = method{name: "get_current_notificationEventId", privileged: true}
	getNextEvents        = method{name: "get_next_notification", privileged: true}
)
