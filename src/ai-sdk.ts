export * as AiSdk from "./interop/AiSdk.js"
export type { ModelOptions } from "./interop/aiSdk/chainModel.js"
export { createModel } from "./interop/createModel.js"
