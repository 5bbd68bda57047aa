// Prints what two unmodified clients get from the server at the URL in argv.
const Redis = require("ioredis");
const { createClient } = require("redis");

async function main(url) {
  const io = new Redis(url);
  console.log(await io.incr("orders"), await io.incrby("orders", 10));
  console.log((await io.pipeline().incr("orders").incr("orders").exec()).map(([, n]) => n).join(" "));
  console.log((await io.call("FIRN.NEXT", 2)).map((id) => typeof id).join(" "));
  console.log(await io.del("orders").catch((err) => err.message.slice(0, 18)));
  await io.quit();
  for (const RESP of [2, 3]) {
    const client = await createClient({ url, RESP }).connect();
    console.log(await client.incr("orders"), (await client.multi().incr("orders").incr("orders").exec()).join(" "));
    await client.close();
  }
}

main(process.argv[2]);
