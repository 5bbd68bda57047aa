export { Client, type Formatted, type Source } from "./client.js";
export { Eras, type Era } from "./eras.js";
export { FirnError } from "./error.js";
export { FakeClient, type FakeOptions } from "./fake.js";
export { bigintAsString, parseId } from "./id.js";
export type { DocumentDetails } from "./order.js";
export { Keys, PublicIds } from "./publicid.js";
export type { Options, TlsOptions } from "./options.js";
