// A CommonJS project's test. clients/check compiles it with --module node16, and runs it under Jest.
import { expect, test } from "@jest/globals";
import { Client, FakeClient, FirnError } from "firn";

async function placeOrder(ids: Client) {
  return { id: await ids.next(), number: await ids.counter("orders").next() };
}

// recipe
test("an order gets an ID and a number", async () => {
  const ids = new FakeClient({ counters: { orders: 1000 } });
  expect(await placeOrder(ids)).toEqual({ id: 100000000000000001n, number: 1000n });
  ids.fail("fenced");
  await expect(placeOrder(ids)).rejects.toThrow(FirnError);
});
// end

test("a real client can be made", async () => {
  const ids = new Client({ servers: ["http://127.0.0.1:8470"] });
  ids.close();
  await expect(ids.next()).rejects.toMatchObject({ code: "closed" });
});
