import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.StringJoiner;

/** Runs requests from standard input through JDBC. See Console in drivers.py for their form. */
public final class Console {
  public static void main(String[] arguments) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in));
    try (Connection connection = DriverManager.getConnection(arguments[0])) {
      for (String line = input.readLine(); line != null; line = input.readLine()) {
        serve(connection, line.split("\t"));
        System.out.println();
      }
    }
  }

  private static void serve(Connection connection, String[] request) throws SQLException {
    switch (request[0]) {
      case "BEGIN" -> connection.setAutoCommit(false);
      case "COMMIT" -> {
        connection.commit();
        connection.setAutoCommit(true);
      }
      case "ROLLBACK" -> {
        connection.rollback();
        connection.setAutoCommit(true);
      }
      default -> execute(connection, request);
    }
  }

  private static void execute(Connection connection, String[] request) throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(request[0])) {
      for (int place = 1; place < request.length; place++) {
        statement.setInt(place, Integer.parseInt(request[place]));
      }
      if (statement.execute()) {
        print(statement.getResultSet());
      }
    }
  }

  private static void print(ResultSet rows) throws SQLException {
    while (rows.next()) {
      var line = new StringJoiner("\t");
      for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
        line.add(rows.getString(column));
      }
      System.out.println(line);
    }
  }
}
