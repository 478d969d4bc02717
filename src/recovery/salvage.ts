/** How the folders that build on this one treat a damaged record of their own. */
export { salvage } from "./internal/evidence.js"
