// Takes a server's URL and a database's, and prints the ID of the row that it inserts.
import assert from "node:assert/strict";
import { drizzle } from "drizzle-orm/node-postgres";
import { bigint, pgTable, text } from "drizzle-orm/pg-core";
import { Client } from "firn";

const [server = "", database = ""] = process.argv.slice(2);
const ids = new Client({ servers: [server] });
const db = drizzle(database);

// recipe
await ids.warm(1000); // the most rows in one insert
const orders = pgTable("orders", {
  id: bigint({ mode: "bigint" })
    .primaryKey()
    .$defaultFn(() => ids.nextSync()),
  item: text().notNull(),
});
await db.insert(orders).values({ item: "tea" });
// end
const [row] = await db.select().from(orders);
console.log(String(row?.id));

// The traps.
// @ts-expect-error $defaultFn cannot await.
bigint({ mode: "bigint" }).$defaultFn(() => ids.next());
const rounding = pgTable("orders", { id: bigint({ mode: "number" }) });
assert.equal(rounding.id.mapFromDriverValue(String(2n ** 60n + 1n)), 2 ** 60);
await db.$client.end();
