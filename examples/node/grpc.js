// Usage: node grpc.js COUNT HOST:PORT...
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";
import { IdBuffer, readToken, withFailover } from "./buffer.js";

const [count, ...addresses] = process.argv.slice(2);
if (addresses.length === 0) throw new Error("usage: node grpc.js COUNT HOST:PORT...");
const metadata = new grpc.Metadata();
const token = readToken();
if (token) metadata.set("authorization", `Bearer ${token}`);

// proto-loader needs longs: String to keep all 64 bits of an ID.
const proto = fileURLToPath(new URL("../../api/firn/v1/firn.proto", import.meta.url));
const { IDService } = grpc.loadPackageDefinition(protoLoader.loadSync(proto, { longs: String })).firn.v1;
const stubs = addresses.map((address) => new IDService(address, grpc.credentials.createInsecure()));

function fetchBatch(stub) {
  return new Promise((resolve, reject) => {
    stub.issue({ count: 100 }, metadata, { deadline: Date.now() + 3000 }, (error, reply) =>
      error ? reject(error) : resolve({ ids: reply.ids, identity: reply.namespaceIdentity }),
    );
  });
}

const worthRetrying = ({ code }) => code === grpc.status.UNAVAILABLE || code === grpc.status.DEADLINE_EXCEEDED;
const ids = new IdBuffer(withFailover(stubs, fetchBatch, worthRetrying));

for (let i = 0; i < Number(count); i++) console.log(await ids.next());
for (const stub of stubs) stub.close();
