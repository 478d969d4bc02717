import { fileURLToPath } from "node:url"
import { defineConfig } from "vitest/config"

const src = fileURLToPath(new URL("src", import.meta.url))

export default defineConfig({
  resolve: {
    alias: [
      { find: /^effect-resilience$/, replacement: `${src}/index.ts` },
      { find: /^effect-resilience\/([\w-]+)$/, replacement: `${src}/$1.ts` }
    ]
  },
  test: {
    include: ["test/**/*.test.ts"],
    maxWorkers: "100%",
    setupFiles: ["test/support/setup.ts"],
    // Generous, because no test measures speed: this only ends one that hangs.
    testTimeout: 120_000,
    hookTimeout: 120_000
  }
})
