import { fileURLToPath } from "node:url"
import { defineConfig } from "vitest/config"

const src = fileURLToPath(new URL("generated/src", import.meta.url))

export default defineConfig({
  resolve: {
    alias: [
      { find: /^effect-resilience-v4$/, replacement: `${src}/index.ts` },
      { find: /^effect-resilience-v4\/([\w-]+)$/, replacement: `${src}/$1.ts` }
    ]
  },
  test: {
    include: ["generated/test/**/*.test.ts"],
    maxWorkers: "100%",
    setupFiles: ["generated/test/support/setup.ts"],
    testTimeout: 120_000,
    hookTimeout: 120_000
  }
})
