/** Keeps what is learned about one key and model apart from the others on the same host. */
import type { Dependency } from "../policy/build.js"
import type { Partition } from "../policy/engine/settings.js"
import { shortDigest } from "../util/digest.js"
import { isCredential } from "./secrets.js"

/** Cookies and signatures change from one request to the next, so they name no account. */
const namesAccount = (name: string): boolean =>
  (isCredential(name) && !/cookie|signature/i.test(name)) || name === "openai-organization" || name === "openai-project"

/** An AWS signature starts with the id of its key. */
const stablePart = (value: string): string => /^AWS4-\S+ Credential=[^/]+/.exec(value)?.[0] ?? value

/** Only a digest of the key is kept. `fields` are the request's headers and the parameters of its query. */
export const partitionOf = (
  { partitions }: Dependency,
  fields: ReadonlyArray<readonly [name: string, value: string]>,
  model: string | undefined
): Partition => {
  const account = fields.filter(([name]) => namesAccount(name)).map(([, value]) => stablePart(value))
  return account.length === 0 && model === undefined
    ? partitions.main
    : partitions.get(shortDigest([model ?? "", ...account]))
}
