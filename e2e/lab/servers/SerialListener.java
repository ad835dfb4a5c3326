import java.util.ArrayList;
import java.util.List;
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
  private interface Entry {
    void log() throws MetaException;
  }

  /**
   * The drops within a DROP DATABASE, which wait for its commit. Logged at once, they would hold the
   * log's row until then, and deadlock with a thread that has this monitor.
   */
  private final ThreadLocal<List<Entry>> nested = ThreadLocal.withInitial(ArrayList::new);

  public SerialListener(Configuration configuration) throws MetaException {
    super(configuration);
  }

  @Override
  public synchronized void onCreateDatabase(CreateDatabaseEvent event) throws MetaException {
    if (event.getStatus()) super.onCreateDatabase(event);
  }

  @Override
  public synchronized void onDropDatabase(DropDatabaseEvent event) throws MetaException {
    List<Entry> drops = nested.get();
    nested.remove();
    if (!event.getStatus()) return;
    for (Entry drop : drops) drop.log();
    super.onDropDatabase(event);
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
  public void onDropTable(DropTableEvent event) throws MetaException {
    afterCommit(event, () -> super.onDropTable(event));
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
  public void onDropPartition(DropPartitionEvent event) throws MetaException {
    afterCommit(event, () -> super.onDropPartition(event));
  }

  @Override
  public synchronized void onInsert(InsertEvent event) throws MetaException {
    if (event.getStatus()) super.onInsert(event);
  }

  private void afterCommit(ListenerEvent event, Entry entry) throws MetaException {
    if (!event.getStatus()) return;
    if (event.getHandler().getMS().isActiveTransaction()) {
      nested.get().add(entry);
      return;
    }
    synchronized (this) {
      entry.log();
    }
  }
}
