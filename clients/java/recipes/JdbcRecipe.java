import firn.Client;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;

/** Takes a server's URL and a JDBC URL, and prints the ID of the row that it inserts. */
final class JdbcRecipe {
  public static void main(String[] args) throws SQLException {
    Client ids = Client.builder(args[0]).build();
    try (Connection db = DriverManager.getConnection(args[1])) {
      // recipe
      long id = ids.next();
      try (var insert = db.prepareStatement("INSERT INTO orders (id, item) VALUES (?, ?)")) {
        insert.setLong(1, id);
        insert.setString(2, "tea");
        insert.executeUpdate();
      }
      // end
      System.out.println(id);
    }
  }
}
