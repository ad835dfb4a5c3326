import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.api.MetaException;
import org.apache.hadoop.hive.metastore.events.*;
import org.apache.hive.hcatalog.listener.DbNotificationListener;

/**
 * Hive's own listener, called for one event at a time and after the change has committed.
 *
 * <p>Inside the transaction, Hive 2.3 gives simultaneous changes the same event id, and fails
 * simultaneous alters with "Event not set up correctly". Either would let one test break another.
 * Outside it, a listener also hears of changes that failed, which must not be logged.
 */
public class SerialListener extends DbNotificationListener {
  public SerialListener(Configuration configuration) throws MetaException {
    super(configuration);
  }

  @Override
  public synchronized void onCreateDatabase(CreateDatabaseEvent event) throws MetaException {
    if (event.getStatus()) super.onCreateDatabase(event);
  }

  @Override
  public synchronized void onDropDatabase(DropDatabaseEvent event) throws MetaException {
    if (event.getStatus()) super.onDropDatabase(event);
  }

  @Override
  public synchronized void onCreateTable(CreateTableEvent event) throws MetaException {
    if (event.getStatus()) super.onCreateTable(event);
  }

  @Override
  public synchronized void onAlterTable(AlterTableEvent event) throws MetaException {
    if (event.getStatus()) super.onAlterTable(event);
  }

  @Override
  public synchronized void onDropTable(DropTableEvent event) throws MetaException {
    if (event.getStatus()) super.onDropTable(event);
  }

  @Override
  public synchronized void onAddPartition(AddPartitionEvent event) throws MetaException {
    if (event.getStatus()) super.onAddPartition(event);
  }

  @Override
  public synchronized void onAlterPartition(AlterPartitionEvent event) throws MetaException {
    if (event.getStatus()) super.onAlterPartition(event);
  }

  @Override
  public synchronized void onDropPartition(DropPartitionEvent event) throws MetaException {
    if (event.getStatus()) super.onDropPartition(event);
  }

  @Override
  public synchronized void onInsert(InsertEvent event) throws MetaException {
    if (event.getStatus()) super.onInsert(event);
  }
}
