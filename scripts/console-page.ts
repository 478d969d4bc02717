/** Bundles the console into one HTML file, which is all of it that the package ships. */
import { buildSync } from "esbuild"
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs"
import { fileURLToPath } from "node:url"

const path = (relative: string): string => fileURLToPath(new URL(`../${relative}`, import.meta.url))

const bundle = (entry: string): string =>
  buildSync({
    entryPoints: [path(`src/console/web/${entry}`)],
    bundle: true,
    minify: true,
    write: false,
    target: ["chrome123", "firefox120", "safari17.5"]
  }).outputFiles[0]!.text.trim()

const icon =
  "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'><rect width='16' height='16' rx='4' fill='#2952cc'/>" +
  "<path d='M2.5 8.5h3l1.5-4 2 7 1.5-3h3' fill='none' stroke='#fff' stroke-width='1.4' stroke-linejoin='round'/></svg>"

export const buildPage = (): void => {
  const page = `<!doctype html>
<!-- This page includes Preact, under this licence:

${readFileSync(path("node_modules/preact/LICENSE"), "utf8")}-->
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>effect-resilience</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(icon)}">
<style>${bundle("style.css")}</style>
</head>
<body><noscript>The console needs JavaScript.</noscript><script>${bundle("main.tsx")}</script></body>
</html>
`
  mkdirSync(path("dist/console"), { recursive: true })
  // Another process may be reading the page.
  const staged = path(`dist/console/page.${process.pid}`)
  writeFileSync(staged, page)
  renameSync(staged, path("dist/console/page.html"))
}
