package metastore

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFieldsMatchTheIDL(t *testing.T) {
	idl, err := os.ReadFile("../../proto/metastore.thrift")
	require.NoError(t, err)
	for field, id := range map[string]int{
		"FieldSchema.name": fieldSchemaName, "StorageDescriptor.location": storageLocation, "StorageDescriptor.inputFormat": storageInputFormat,
		"Table.tableName": tableName, "Table.dbName": tableDatabase, "Table.createTime": tableCreateTime, "Table.sd": tableStorage,
		"Table.partitionKeys": tablePartitionKeys, "Table.parameters": tableParameters,
		"Table.viewOriginalText": tableViewOriginal, "Table.viewExpandedText": tableViewExpanded, "Table.tableType": tableType,
		"Partition.values": partitionValues, "Partition.createTime": partitionCreateTime, "Partition.sd": partitionStorage,
		"Partition.parameters": partitionParameters, "GetTableRequest.dbName": getTableDatabase, "GetTableRequest.tblName": getTableName,
		"GetTableRequest.capabilities": getTableCapabilities, "GetTableResult.table": getTableResultTable,
		"ClientCapabilities.values": capabilitiesValues, "EnvironmentContext.properties": contextProperties,
		"CurrentNotificationEventId.eventId": currentEventID, "NotificationEventRequest.lastEvent": eventRequestLast,
		"NotificationEventRequest.maxEvents": eventRequestMax, "NotificationEventResponse.events": eventResponseItems,
		"NotificationEvent.eventId": eventID, "NotificationEvent.eventTime": eventTime, "NotificationEvent.eventType": eventType,
		"NotificationEvent.dbName": eventDatabase, "NotificationEvent.tableName": eventTable, "NotificationEvent.message": eventMessage,
		"NotificationEvent.messageFormat": eventFormat, "MetaException.message": exceptionMessage,
		"NotificationEvent.catName": eventCatalog, "Database.catalogName": databaseCatalog,
	} {
		owner, name, _ := strings.Cut(field, ".")
		assert.Regexp(t, fmt.Sprintf(` %s \{[^}]*\n  %d: .* %s\n`, owner, id, name), string(idl), field)
	}
	for _, m := range []method{getDatabases, getDatabase, getTables, getTable, getPartitionNames, getPartitionsByNames, alterPartition, alterTable, getCurrentEventID, getNextEvents} {
		pattern := ` ` + m.name + `\(`
		if m.notFound != 0 {
			pattern += fmt.Sprintf(`.*\n.*%d: NoSuchObjectException`, m.notFound)
		}
		assert.Regexp(t, pattern, string(idl))
	}
}
