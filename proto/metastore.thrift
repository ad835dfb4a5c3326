// The part of the Hive Metastore's service that Thermocline uses, as Hive 2.3, 3.1 and 4 offer it.
//
// No code is generated from this file. The client keeps every field that it reads, listed here or
// not, and sends it back unchanged. A test holds the client's field ids to this file.

struct FieldSchema {
  1: string name
}

struct Database {
  // From Hive 3 on.
  8: string catalogName
}

struct StorageDescriptor {
  2: string location
  3: string inputFormat
}

struct Table {
  1: string tableName
  2: string dbName
  4: i32 createTime
  7: StorageDescriptor sd
  8: list<FieldSchema> partitionKeys
  9: map<string, string> parameters
  10: string viewOriginalText
  11: string viewExpandedText
  12: string tableType
}

struct Partition {
  1: list<string> values
  4: i32 createTime
  6: StorageDescriptor sd
  7: map<string, string> parameters
}

struct ClientCapabilities {
  1: list<i32> values
}

struct GetTableRequest {
  1: string dbName
  2: string tblName
  3: ClientCapabilities capabilities
}

struct GetTableResult {
  1: Table table
}

struct EnvironmentContext {
  1: map<string, string> properties
}

struct CurrentNotificationEventId {
  1: i64 eventId
}

struct NotificationEventRequest {
  1: i64 lastEvent
  2: i32 maxEvents
}

struct NotificationEvent {
  1: i64 eventId
  2: i32 eventTime
  3: string eventType
  4: string dbName
  5: string tableName
  6: string message
  7: string messageFormat
  8: string catName
}

struct NotificationEventResponse {
  1: list<NotificationEvent> events
}

exception MetaException {
  1: string message
}

exception NoSuchObjectException {
  1: string message
}

exception InvalidOperationException {
  1: string message
}

service ThriftHiveMetastore {
  // One of these two opens each connection. getStatus is inherited from fb303, and its answer is not read.
  list<string> set_ugi(1: string user_name, 2: list<string> group_names) throws (1: MetaException o1)
  i32 getStatus()

  list<string> get_all_databases() throws (1: MetaException o1)

  Database get_database(1: string name)
    throws (1: NoSuchObjectException o1, 2: MetaException o2)

  list<string> get_all_tables(1: string db_name) throws (1: MetaException o1)

  GetTableResult get_table_req(1: GetTableRequest req)
    throws (1: MetaException o1, 2: NoSuchObjectException o2)

  list<string> get_partition_names_ps(1: string db_name, 2: string tbl_name, 3: list<string> part_vals, 4: i16 max_parts)
    throws (1: MetaException o1, 2: NoSuchObjectException o2)

  list<Partition> get_partitions_by_names(1: string db_name, 2: string tbl_name, 3: list<string> names)
    throws (1: MetaException o1, 2: NoSuchObjectException o2)

  // The two writes. Both carry DO_NOT_UPDATE_STATS=true in their context.
  void alter_partition_with_environment_context(1: string db_name, 2: string tbl_name, 3: Partition new_part, 4: EnvironmentContext context)
    throws (1: InvalidOperationException o1, 2: MetaException o2)

  void alter_table_with_environment_context(1: string dbname, 2: string tbl_name, 3: Table new_tbl, 4: EnvironmentContext context)
    throws (1: InvalidOperationException o1, 2: MetaException o2)

  CurrentNotificationEventId get_current_notificationEventId()

  NotificationEventResponse get_next_notification(1: NotificationEventRequest rqst)
}
