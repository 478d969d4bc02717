/** Takes the scripts out of Vue, Svelte and Astro components. */

const blank = (text: string): string => text.replace(/[^\n]+/g, "")

/** The component's scripts as one program, each on the lines where it was written, and the extension of its language. */
export const scriptsOf = (text: string, kind: string): { readonly text: string; readonly extension: string } => {
  const frontMatter = kind === "astro" ? /^(\s*)---([ \t]*\n[^]*?\n)[ \t]*---/.exec(text) : null
  const opening = /<!--|<script\b((?:"[^"]*"|'[^']*'|[^"'<>]){0,2000})>/gi
  let program = frontMatter ? frontMatter[1]! + frontMatter[2]! : ""
  let extension = kind === "astro" ? "ts" : "js"
  let end = opening.lastIndex = frontMatter?.[0].length ?? 0
  for (let tag = opening.exec(text); tag !== null; tag = opening.exec(text)) {
    const [start, attributes] = [opening.lastIndex, tag[1]]
    if (attributes?.endsWith("/")) continue
    const closing = attributes === undefined ? /-->/g : /<\/script/gi
    closing.lastIndex = start
    const stop = opening.lastIndex = closing.exec(text)?.index ?? text.length
    if (attributes === undefined || /\btype=["']?(?!module|text\/(?:java|type)script)\w/.test(attributes)) continue
    extension = /\blang=["']?(tsx?)/.exec(attributes)?.[1] ?? (/typescript/.test(attributes) ? "ts" : extension)
    program += `${blank(text.slice(end, start))};${text.slice(start, stop)}`
    end = stop
  }
  return { text: program, extension }
}
