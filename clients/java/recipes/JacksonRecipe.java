import com.fasterxml.jackson.annotation.JsonFormat;
import com.fasterxml.jackson.databind.ObjectMapper;
import firn.Client;
import firn.FakeClient;
import java.io.IOException;

/** Writes an ID as a JSON string and reads it back, with no server. It fails if either is wrong. */
final class JacksonRecipe {
  // recipe
  record Order(@JsonFormat(shape = JsonFormat.Shape.STRING) long id, String item) {}
  // end

  public static void main(String[] unused) throws IOException {
    // recipe
    Client ids = new FakeClient();
    Order order = new Order(ids.next(), "tea"); // 100000000000000001
    // end
    ObjectMapper mapper = new ObjectMapper();
    String json = mapper.writeValueAsString(order);
    if (!json.equals("{\"id\":\"100000000000000001\",\"item\":\"tea\"}")
        || !mapper.readValue(json, Order.class).equals(order)) {
      throw new AssertionError(json);
    }
  }
}
