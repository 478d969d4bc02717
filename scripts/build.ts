/** Compiles `src` into a fresh `dist`, with declarations and the console's page. */
import { execFileSync } from "node:child_process"
import { chmodSync, rmSync } from "node:fs"
import { buildPage } from "./console-page.js"

rmSync("dist", { recursive: true, force: true })
execFileSync(process.execPath, ["node_modules/typescript-native/bin/tsc", "-p", "tsconfig.build.json"], {
  stdio: "inherit"
})
buildPage()
chmodSync("dist/cli/bin.js", 0o755)
