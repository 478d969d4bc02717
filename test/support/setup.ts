import { afterEach } from "vitest"

// Tests in virtual time never wait, and a long row of them would keep the runner from hearing its own messages.
afterEach(() => new Promise((resolve) => setImmediate(resolve)))
