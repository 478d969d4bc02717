/** Where Effect 3's modules and names are in Effect 4. Only names whose meaning is the same belong here. */

const httpModules = [
  "Cookies",
  "FetchHttpClient",
  "Headers",
  "HttpBody",
  "HttpClient",
  "HttpClientError",
  "HttpClientRequest",
  "HttpClientResponse",
  "HttpIncomingMessage",
  "HttpMethod",
  "UrlParams"
]

const sqlModules = ["SqlClient", "SqlConnection", "SqlError", "Statement"]

/** The import path of a module that has moved. Any other keeps its path. */
export const movedModules: Readonly<Record<string, string>> = {
  ...Object.fromEntries(httpModules.map((name) => [`@effect/platform/${name}`, `effect/http/${name}`])),
  ...Object.fromEntries(sqlModules.map((name) => [`@effect/sql/${name}`, `effect/sql/${name}`])),
  "effect/ConfigError": "effect/Config",
  "effect/Either": "effect/Result",
  "effect/FastCheck": "fast-check",
  "effect/TestClock": "effect/testing/TestClock"
}

/** For each module, its renamed members. `Other:name` is a member of `effect/Other`. */
export const renamedMembers: Readonly<Record<string, Readonly<Record<string, string>>>> = {
  Cause: {
    failureOption: "findErrorOption",
    isDie: "hasDies",
    isFailure: "hasFails",
    isInterrupted: "hasInterrupts",
    isUnknownException: "isUnknownError",
    originalError: "Function:identity",
    parallel: "combine",
    sequential: "combine",
    TimeoutException: "TimeoutError"
  },
  Chunk: { toArray: "Array:fromIterable", toReadonlyArray: "Array:fromIterable", unsafeFromArray: "fromArrayUnsafe" },
  Config: { redacted: "Redacted", string: "String" },
  ConfigProvider: { fromJson: "fromUnknown" },
  Context: { GenericTag: "Service", Tag: "Service" },
  Duration: { decode: "fromInputUnsafe", DurationInput: "Input" },
  Effect: {
    catchAll: "catch",
    catchAllCause: "catchCause",
    catchAllDefect: "catchDefect",
    "Effect.Context": "Services",
    "Effect.Error": "Error",
    "Effect.Success": "Success",
    either: "result",
    Latch: "Latch:Latch",
    makeLatch: "Latch:make",
    makeSemaphore: "Semaphore:make",
    mapInputContext: "updateContext",
    orElse: "catch",
    Semaphore: "Semaphore:Semaphore",
    tapErrorCause: "tapCause",
    unsafeMakeLatch: "Latch:makeUnsafe",
    unsafeMakeSemaphore: "Semaphore:makeUnsafe",
    validateAll: "validate",
    zipLeft: "tap",
    zipRight: "andThen"
  },
  Either: {
    Either: "Result",
    fromNullable: "fromNullishOr",
    getLeft: "getFailure",
    getRight: "getSuccess",
    isLeft: "isFailure",
    isRight: "isSuccess",
    left: "fail",
    mapLeft: "mapError",
    right: "succeed"
  },
  Encoding: {
    decodeBase64: "encoding/Base64:decode",
    decodeBase64String: "encoding/Base64:decodeString",
    encodeBase64: "encoding/Base64:encode"
  },
  Exit: { isInterrupted: "hasInterrupts" },
  Fiber: { RuntimeFiber: "Fiber" },
  HttpBody: { unsafeJson: "jsonUnsafe" },
  HttpClient: { currentTracerPropagation: "TracerPropagationEnabled" },
  HttpClientRequest: { bodyUnsafeJson: "bodyJsonUnsafe" },
  Layer: {
    "Layer.Context": "Services",
    "Layer.Error": "Error",
    "Layer.Success": "Success",
    unwrapEffect: "unwrap",
    unwrapScoped: "unwrap"
  },
  NodeHttpClient: { layer: "layerNodeHttp" },
  Option: { fromNullable: "fromNullishOr" },
  Predicate: { isObject: "isObjectKeyword", isRecord: "isObject" },
  Schema: {
    decodeEither: "decodeResult",
    encodedSchema: "toEncoded",
    NumberFromString: "FiniteFromString",
    Schema: "Codec",
    "Schema.Any": "Top",
    "Schema.Encoded": "Codec.Encoded",
    "Schema.Type": "Schema.Type",
    typeSchema: "toType"
  },
  Scope: { CloseableScope: "Closeable", extend: "provide" },
  Stream: { catchAll: "catch", catchAllCause: "catchCause", repeatEffect: "fromEffectRepeat", unwrapScoped: "unwrap" }
}

/** Every test of Effect 4 has a scope. */
export const renamedTesters: ReadonlyMap<string, string> = new Map([["scoped", "effect"], ["scopedLive", "live"]])

/** The words of an `Either`, and those of a `Result`. */
export const resultWords: ReadonlyMap<string, string> = new Map([
  ["left", "failure"],
  ["right", "success"],
  ["Left", "Failure"],
  ["Right", "Success"],
  ["onLeft", "onFailure"],
  ["onRight", "onSuccess"]
])

/** The tags of errors, where a test expects or catches one. */
export const renamedTags: ReadonlyMap<string, string> = new Map([
  ["RequestError", "HttpClientError"],
  ["ResponseError", "HttpClientError"],
  ["TimeoutException", "TimeoutError"]
])
