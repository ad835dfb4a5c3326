import java.sql.*;

/**
 * Creates the counter of events, as Hive's schema scripts would; its jars leave them out.
 *
 * <p>From Hive 3 on, the first event locks this table before it could create or fill it.
 */
public class SeedDerby {
  public static void main(String[] args) throws SQLException {
    try (Connection derby = DriverManager.getConnection("jdbc:derby:" + args[0] + ";create=true");
        Statement statement = derby.createStatement()) {
      statement.execute("CREATE TABLE NOTIFICATION_SEQUENCE (NNI_ID BIGINT PRIMARY KEY, NEXT_EVENT_ID BIGINT NOT NULL)");
      statement.execute("INSERT INTO NOTIFICATION_SEQUENCE VALUES (1, 1)");
    }
  }
}
