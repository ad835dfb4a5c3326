import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

import io.trino.jdbc.TrinoResultSet;

/** Queries a gateway with Trino's JDBC driver. Arguments: the port, and the file of its certificate. */
public class WithJdbc {
    public static void main(String[] args) throws SQLException {
        String url = "jdbc:trino://127.0.0.1:" + args[0] + "?user=jdbc&SSL=true&SSLTrustStorePath=" + args[1];
        try (Connection connection = DriverManager.getConnection(url); Statement statement = connection.createStatement()) {
            statement.execute("USE tpch.tiny");
            statement.execute("SET SESSION query_max_run_time = '7h'");
            expect("7h", statement.executeQuery("SHOW SESSION LIKE 'query_max_run_time'"), 2);

            ResultSet orders = statement.executeQuery("SELECT * FROM orders");
            int count = 0;
            while (orders.next()) {
                count++;
            }
            if (count != 15000) {
                throw new AssertionError(count);
            }

            try (PreparedStatement prepared = connection.prepareStatement("SELECT ? + 1")) {
                prepared.setLong(1, 1L << 53);
                expect("9007199254740993", prepared.executeQuery(), 1);
            }

            connection.setAutoCommit(false);
            for (int i = 0; i < 2; i++) {
                expect("5", statement.executeQuery("SELECT count(*) FROM region"), 1);
            }
            connection.commit();
            connection.setAutoCommit(true);

            ResultSet endless = statement.executeQuery("SELECT orderkey FROM tpch.sf100.lineitem");
            endless.next();
            System.out.println("cancelled " + endless.unwrap(TrinoResultSet.class).getQueryId());
            statement.cancel();
        }
        try (Connection connection = DriverManager.getConnection(url + "&source=turned-away")) {
            connection.createStatement().executeQuery("SELECT 2").next();
        } catch (SQLException refusal) {
            System.out.println("refused " + refusal.getMessage());
        }
        System.exit(0);
    }

    /** Reads to the end, since to close a result early would cancel its query. */
    private static void expect(String want, ResultSet rows, int column) throws SQLException {
        if (!rows.next() || !want.equals(rows.getString(column)) || rows.next()) {
            throw new AssertionError("want one row with " + want);
        }
    }
}
