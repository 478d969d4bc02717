export { type Attempt, createFetch, type Options } from "./interop/Fetch.js"
