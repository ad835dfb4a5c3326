import java.util.Collections;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.HMSHandler;
import org.apache.hadoop.hive.metastore.TransactionalMetaStoreEventListener;
import org.apache.hadoop.hive.metastore.api.*;
import org.apache.hadoop.hive.metastore.events.*;
import org.apache.hadoop.hive.metastore.messaging.*;

/**
 * Stands in for Hive 4.0's DbNotificationListener, whose jar the lab cannot get.
 *
 * <p>The metastore decides which events there are, and builds, encodes and numbers the messages.
 * This class only hands them on. It lists no files for replication.
 */
public class Hive4Listener extends TransactionalMetaStoreEventListener {
  private final MessageBuilder messages = MessageBuilder.getInstance();
  private final MessageEncoder encoder;

  public Hive4Listener(Configuration configuration) {
    super(configuration);
    encoder = MessageFactory.getDefaultInstance(configuration);
  }

  @Override
  public void onCreateDatabase(CreateDatabaseEvent event) throws MetaException {
    Database database = event.getDatabase();
    log(database.getCatalogName(), database.getName(), null, messages.buildCreateDatabaseMessage(database));
  }

  @Override
  public void onDropDatabase(DropDatabaseEvent event) throws MetaException {
    Database database = event.getDatabase();
    log(database.getCatalogName(), database.getName(), null, messages.buildDropDatabaseMessage(database));
  }

  @Override
  public void onCreateTable(CreateTableEvent event) throws MetaException {
    log(event.getTable(), messages.buildCreateTableMessage(event.getTable(), null));
  }

  @Override
  public void onAlterTable(AlterTableEvent event) throws MetaException {
    log(event.getNewTable(), messages.buildAlterTableMessage(
        event.getOldTable(), event.getNewTable(), event.getIsTruncateOp(), event.getWriteId()));
  }

  @Override
  public void onDropTable(DropTableEvent event) throws MetaException {
    log(event.getTable(), messages.buildDropTableMessage(event.getTable()));
  }

  @Override
  public void onAddPartition(AddPartitionEvent event) throws MetaException {
    log(event.getTable(), messages.buildAddPartitionMessage(
        event.getTable(), event.getPartitionIterator(), Collections.emptyIterator()));
  }

  @Override
  public void onAlterPartition(AlterPartitionEvent event) throws MetaException {
    log(event.getTable(), messages.buildAlterPartitionMessage(
        event.getTable(), event.getOldPartition(), event.getNewPartition(), event.getIsTruncateOp(), event.getWriteId()));
  }

  @Override
  public void onDropPartition(DropPartitionEvent event) throws MetaException {
    log(event.getTable(), messages.buildDropPartitionMessage(event.getTable(), event.getPartitionIterator()));
  }

  @Override
  public void onInsert(InsertEvent event) throws MetaException {
    log(event.getTableObj(), messages.buildInsertMessage(
        event.getTableObj(), event.getPartitionObj(), event.isReplace(), event.getFiles().iterator()));
  }

  private void log(Table table, EventMessage message) throws MetaException {
    log(table.getCatName(), table.getDbName(), table.getTableName(), message);
  }

  private void log(String catalog, String database, String table, EventMessage message) throws MetaException {
    int now = (int) (System.currentTimeMillis() / 1000);
    NotificationEvent event =
        new NotificationEvent(0, now, message.getEventType().toString(), encoder.getSerializer().serialize(message));
    event.setCatName(catalog);
    event.setDbName(database);
    event.setTableName(table);
    event.setMessageFormat(encoder.getMessageFormat());
    HMSHandler.getMSForConf(getConf()).addNotificationEvent(event);
  }
}
