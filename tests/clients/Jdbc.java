import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Timestamp;
import java.time.Instant;
import java.util.StringJoiner;

/** Runs one scenario through the PostgreSQL driver, and prints its rows for test_jdbc.py. */
public class Jdbc {
    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0], "analyst", "")) {
            DatabaseMetaData catalog = connection.getMetaData();
            switch (arguments[1]) {
                case "prepared" -> prepared(connection);
                case "fetch" -> fetch(connection);
                case "result" -> describeResult(connection);
                case "session" -> print(connection.isValid(10), connection.getCatalog(), connection.getSchema());
                case "catalogs" -> printRows(catalog.getCatalogs(), "TABLE_CAT");
                case "schemas" -> printRows(catalog.getSchemas(), "TABLE_SCHEM");
                case "tables" -> printRows(
                        catalog.getTables(null, "public", "%", new String[] {"TABLE"}), "TABLE_NAME", "TABLE_TYPE");
                case "columns" -> printRows(
                        catalog.getColumns(null, "public", "rooms", "%"), "ORDINAL_POSITION", "COLUMN_NAME", "TYPE_NAME");
                case "keys" -> printRows(catalog.getPrimaryKeys(null, "public", "rooms"), "COLUMN_NAME");
                default -> throw new IllegalArgumentException(arguments[1]);
            }
        }
    }

    /** From its fifth run the driver names the statement, and after that asks for binary results. */
    static void prepared(Connection connection) throws SQLException {
        String query = "SELECT * FROM rooms WHERE room = ? AND time >= ? AND temperature < ? ORDER BY time LIMIT ?";
        try (PreparedStatement statement = connection.prepareStatement(query)) {
            for (int run = 0; run < 8; run++) {
                statement.setString(1, run % 2 == 0 ? "lab" : "hall");
                statement.setTimestamp(2, Timestamp.from(Instant.parse("2026-01-01T00:00:00Z")));
                statement.setDouble(3, 21.25);
                statement.setInt(4, 10);
                printRows(statement.executeQuery(), "time", "room", "CO2", "occupied", "state", "temperature");
            }
        }
    }

    /** The driver fetches in pieces only inside a transaction. Two results are open at once. */
    static void fetch(Connection connection) throws SQLException {
        connection.setReadOnly(true);
        connection.setAutoCommit(false);
        try (Statement first = connection.createStatement(); Statement second = connection.createStatement()) {
            first.setFetchSize(700);
            second.setFetchSize(1000);
            ResultSet rising = first.executeQuery("SELECT n FROM ticks ORDER BY n");
            ResultSet falling = second.executeQuery("SELECT n FROM ticks ORDER BY n DESC");
            while (rising.next() | falling.next()) {
                print(rising.getLong(1), falling.getLong(1));
            }
        }
        connection.commit();
    }

    static void describeResult(Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            ResultSetMetaData result = statement.executeQuery("SELECT * FROM rooms").getMetaData();
            for (int column = 1; column <= result.getColumnCount(); column++) {
                boolean mayBeNull = result.isNullable(column) != ResultSetMetaData.columnNoNulls;
                print(result.getColumnLabel(column), result.getColumnTypeName(column), mayBeNull);
            }
        }
    }

    static void printRows(ResultSet rows, String... columns) throws SQLException {
        while (rows.next()) {
            Object[] cells = new Object[columns.length];
            for (int index = 0; index < cells.length; index++) {
                cells[index] = rows.getObject(columns[index]);
            }
            print(cells);
        }
    }

    static void print(Object... cells) {
        StringJoiner line = new StringJoiner("|");
        for (Object cell : cells) {
            line.add(String.valueOf(cell instanceof Timestamp time ? time.toInstant() : cell));
        }
        System.out.println(line);
    }
}
