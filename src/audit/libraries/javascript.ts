/** The clients of JavaScript and TypeScript. The first entry that matches a call is its library. */
import {
  type Defaults,
  entriesFor,
  generatedCalls,
  generatedDefaults,
  type Library,
  methodsOf,
  verbs
} from "./Library.js"

const { http, model, sdk } = entriesFor("javascript")

const none: Defaults = { timeout: "none" }

const fetchLike: Defaults = { ...none, throwsOnStatus: false, streamsBody: true }

const axios: Defaults = {
  ...none,
  version: "1",
  timeoutOptions: ["timeout", "signal", "cancelToken"],
  timeoutSetting: /\.defaults\.timeout$|HttpModule\.register/
}

const effectHttp = "(?:@effect/platform|effect(?:/unstable)?/http)[./]"

const httpClients = [
  http(
    "effect-resilience",
    "effect-resilience[./]Llm.(?:(?:Llm|make()).)?(?:generateText|generateObject|streamText)|effect-resilience/fetch.createFetch()",
    { version: "0.1", kind: "model", timeout: 1800 }
  ),
  http("fetch", "(?:(?:globalThis|window|global|self).)?fetch|undici.fetch|(?:expo/fetch|node-fetch-native).fetch", {
    ...fetchLike,
    version: "Node 20",
    timeoutOptions: ["signal"],
    note: "10 s to connect, 300 s for headers and 300 s between pieces of the body, but no total"
  }),
  http("fetch", "(?:node-fetch|cross-fetch|isomorphic-(?:un)?fetch|make-fetch-happen)(?:.fetch)?", {
    ...fetchLike,
    note: "node-fetch and its like. Its `timeout` option was removed in version 3"
  }),
  http("axios", `axios(?:.(?:create|AxiosInstance|AxiosStatic|Axios)())?(?:.(?:${verbs}|request|p\\w+Form))?`, axios),
  http("axios", `@nestjs/(?:axios|common).HttpService().axiosRef(?:.(?:${verbs}|request|p\\w+Form))?`, {
    ...axios,
    note: "Nest's `axiosRef`"
  }),
  http("axios", `@nestjs/(?:axios|common).HttpService().(?:${verbs}|request|p\\w+Form)`, {
    ...axios,
    lazy: "observable",
    note: "Nest's `HttpService`"
  }),
  http("angular", `@angular/common/http.HttpClient().(?:${verbs}|request|jsonp)`, { ...none, lazy: "observable" }),
  http("got", `got(?:-scraping)?(?:.got\\w*)?(?:.(?:extend|Got)())*(?:.(?:${verbs}|stream|paginate))?`, {
    ...none,
    version: "14",
    retries: 2,
    retryOptions: ["retry"],
    note: "It retries no POST"
  }),
  http("ky", `ky(?:.(?:create|extend|KyInstance)())*(?:.(?:${verbs}))?`, {
    version: "1",
    timeout: 10,
    retries: 2,
    retryOptions: ["retry"],
    note: "It retries no POST"
  }),
  http("ofetch", "(?:ofetch.(?:ofetch|\\$fetch)|\\$fetch)(?:.create())?(?:.raw)?", {
    ...none,
    retries: 1,
    retryOptions: ["retry"],
    note: "It retries no POST"
  }),
  http("superagent", `superagent(?:.agent())?(?:.(?:${verbs}|del))?`, none),
  http("request", `request-promise(?:-native)?(?:.defaults())?(?:.(?:${verbs}|del))?`, {
    ...none,
    note: "request-promise"
  }),
  http("request", `(?:request|needle|phin)(?:.defaults())?(?:.(?:${verbs}|del|request))?`, {
    throwsOnStatus: false,
    timeoutOptions: ["timeout", "response_timeout", "read_timeout"],
    note: "request, needle and phin"
  }),
  http("openapi-fetch", "openapi-fetch().(?:GET|POST|PUT|PATCH|DELETE|HEAD)", none),
  http("undici", "undici(?:.(?:Client|Pool|Agent)())?.(?:request|stream)", {
    ...fetchLike,
    version: "7",
    timeoutOptions: ["signal", "headersTimeout", "bodyTimeout"],
    note: "As fetch"
  }),
  http("node:http", "(?:follow-redirects.)?https?.(?:request|get)", {
    ...none,
    version: "Node 20",
    throwsOnStatus: false,
    neverRejects: true,
    note: "`timeout` only emits an event"
  }),
  http(
    "effect-http",
    `${effectHttp}HttpClient(?:.(?:HttpClient|(?!(?:${verbs}|del|execute)[(])\\w+()))*.(?:${verbs}|del|execute)|effect-resilience.Http.protect().(?:${verbs}|del|execute)`,
    { ...fetchLike, version: "@effect/platform 0.97", timeoutOptions: [], lazy: "effect" }
  ),
  http("effect-http", `(?:@effect/platform|effect(?:/unstable)?/httpapi)[./]HttpApiClient.make\\w*()(?:.\\w+){1,2}`, {
    ...none,
    kind: "sdk",
    timeoutOptions: [],
    lazy: "effect",
    note: "`HttpApiClient`"
  }),
  http("graphql-request", "graphql-request(?:.GraphQLClient())?.(?:request|rawRequest|batchRequests)", {
    ...none,
    kind: "sdk"
  }),
  http("apollo", "@apollo/client~.ApolloClient().(?:query|mutate)", { kind: "sdk" }),
  http("gaxios", "gaxios(?:.Gaxios())?.request", { ...none, version: "7" })
]

const langChain = "(?:@langchain/[\\w-]+|langchain)~"
const runnableSteps = "(?:.(?:bind\\w*|with[A-Z]\\w*|pipe|asRetriever)())*"

const models = [
  model("openai", `openai(?:.(?:OpenAI|AzureOpenAI))?${generatedCalls}`, generatedDefaults(600, "4.57 to 7.79")),
  model("openai", "openai.OpenAIApi().\\w+", { ...none, note: "Version 3, on axios" }),
  model(
    "anthropic",
    `@anthropic-ai/(?:\\w+-)?sdk(?:.Anthropic\\w*)?${generatedCalls}`,
    generatedDefaults(600, "0.19 to 1.25")
  ),
  model("groq", `groq-sdk(?:.Groq)?${generatedCalls}`, generatedDefaults(60, "1.6")),
  model(
    "ai",
    "ai.(?:experimental_)?(?:generate(?:Text|Object|Image|Speech)|stream(?:Text|Object)|embed|embedMany|transcribe|rerank|\\w*Agent().(?:generate|stream))",
    { ...none, version: "6", timeoutOptions: ["abortSignal", "timeout"], retries: 2, retryOptions: ["maxRetries"] }
  ),
  model(
    "effect-ai",
    "(?:@effect/ai|effect(?:/unstable)?/ai)[./](?:Ai)?(?:LanguageModel|Chat|EmbeddingModel)(?:.\\w+(?:())?)?.(?:generateText|generateObject|streamText|embed|embedMany)",
    { ...none, version: "0.37", timeoutOptions: [], lazy: "effect" }
  ),
  model(
    "langchain",
    `${langChain}.(?:(?:Azure|Base|Bedrock)?Chat(?!Prompt|Message)\\w*|\\w*OpenAI|Ollama|\\w+Embeddings|initChatModel|\\w*(?<!Runnable)Chain(?:.from\\w+)?|` +
      `AgentExecutor(?:.from\\w+)?|create\\w*Agent)()${runnableSteps}.(?:invoke|stream|streamEvents|batch|generate|call|predict|embedQuery|embedDocuments)`,
    { retries: 6, retryOptions: ["maxRetries"], note: "The deadline depends on the provider's package" }
  ),
  model(
    "gemini",
    "@google(?:/generative-ai|/genai|-cloud/vertexai).\\w+().*.(?:generate(?:Content|ContentStream|Images|Videos)|sendMessage(?:Stream)?|embedContent|batchEmbedContents|countTokens|upload)",
    {
      ...none,
      version: "0.24",
      timeoutOptions: [
        "timeout",
        "signal",
        "abortSignal",
        "httpOptions.timeout",
        "config.abortSignal",
        "config.httpOptions.timeout"
      ]
    }
  ),
  model("mistral", "@mistralai/mistralai(?:.Mistral)?()(?:.\\w+)+.(?:complete|stream|create|process|parse|list)", {
    ...none,
    version: "1.3",
    timeoutOptions: ["timeoutMs", "fetchOptions.signal"]
  }),
  model(
    "azure",
    "@azure(?:-rest)?/(?:openai|ai-inference)(?:.\\w+)?().*.(?:getChatCompletions|streamChatCompletions|getCompletions|getEmbeddings|post)",
    {
      ...none,
      version: "pipeline 1.15",
      timeoutOptions: ["abortSignal", "timeout", "requestOptions"],
      retries: 3,
      retryOptions: ["retryOptions"]
    }
  ),
  model("ollama", "ollama(?:/browser)?(?:.Ollama())?.(?:chat|generate|embed|embeddings|list|show|pull|ps)", none),
  model("cohere", methodsOf("cohere-ai.CohereClient\\w*")),
  model("replicate", methodsOf("replicate"), none),
  model("huggingface", methodsOf("@huggingface/inference.(?:HfInference|InferenceClient)", { steps: "endpoint" }), none)
]

const clouds = [
  sdk(
    "aws",
    `${
      methodsOf(
        "@aws-sdk/client-[\\w-]+.(?!\\w+(?:Command|Exception|Input|Output)[(])[A-Z]\\w*|@aws-sdk/lib-dynamodb.DynamoDBDocument\\w*(?:.from)?",
        { local: "add|addRelativeTo|region|credentials" }
      )
    }|@aws-sdk/lib-storage.Upload().done`,
    {
      ...none,
      version: "node-http-handler 4",
      timeoutOptions: ["abortSignal", "requestHandler.requestTimeout", "requestHandler.socketTimeout"],
      retries: 2,
      retryOptions: ["maxAttempts"],
      note: "In recent versions `requestTimeout` only warns, unless `throwOnRequestTimeout` is set"
    }
  ),
  sdk(
    "aws",
    methodsOf("aws-sdk(?:/clients/\\w+|.(?!\\w*(?:Credentials|Config|Endpoint)[(])[A-Z]\\w*)(?:.DocumentClient)?", {
      local: "getSignedUrl\\w*|createPresignedPost"
    }),
    {
      timeout: 120,
      timeoutOptions: ["httpOptions.timeout"],
      retries: 3,
      retryOptions: ["maxRetries"],
      note: "Version 2"
    }
  ),
  sdk("minio", methodsOf("minio.Client", { local: "presigned\\w+|newPostPolicy" }), none),
  sdk(
    "google-cloud",
    methodsOf(
      "@google-cloud/[\\w-]+(?:.v\\d\\w*)?.(?:\\w+Client|Storage|PubSub|BigQuery|Firestore|Datastore|Translate|Bucket|File)",
      {
        steps: "bucket|file|topic|subscription|dataset|table|collection|doc|where|orderBy|limit",
        local: "getSignedUrl|publicUrl|\\w+Path|key|batch"
      }
    )
  ),
  sdk("googleapis", methodsOf("(?:googleapis.google|@googleapis/\\w+).(?!auth|options)[a-z]\\w*"), {
    ...none,
    version: "gaxios 7"
  }),
  sdk(
    "google-auth",
    "(?:google-auth-library|googleapis.google.auth).\\w+()(?:.getClient())?.(?:request|fetch|getToken|getTokenInfo|getAccessToken|refreshAccessToken|verifyIdToken|revokeToken|authorize)",
    { ...none, version: "gaxios 7" }
  ),
  sdk(
    "firebase",
    methodsOf(
      "firebase-admin(?:.(?:initializeApp|app)())?.(?:auth|messaging|firestore|storage)|firebase-admin/\\w+.get(?:Auth|Messaging|Firestore|Storage)",
      {
        steps: "collection|doc|where|orderBy|limit|bucket|file",
        local: "batch|settings"
      }
    )
  ),
  sdk(
    "azure",
    methodsOf("@azure/(?!identity|core-|msal)[\\w-]+.\\w+Client(?:.fromConnectionString)?", {
      steps: "get\\w+Client|createSender|createReceiver|database|container|item",
      local: "generate\\w*Sas\\w*"
    }),
    { ...none, retries: 3, retryOptions: ["retryOptions"] }
  ),
  sdk("vercel", "@vercel/blob.(?:put|del|head|list|copy)"),
  sdk("cloudinary", "cloudinary(?:.v2)?.(?:uploader|api).\\w+"),
  sdk(
    "supabase",
    "@supabase/(?:supabase-js|ssr).(?:create\\w*Client|SupabaseClient)().(?:rpc|from().(?:select|insert|update|upsert|delete)|" +
      "auth(?:.admin)?.(?!onAuthStateChange|getSession|admin)\\w+|functions.invoke|storage.from().(?!getPublicUrl)\\w+)",
    { neverRejects: true }
  )
]

const payments = [
  sdk(
    "stripe",
    methodsOf("stripe(?:.Stripe)?", { local: "constructEvent\\w*|generateTestHeaderString|verifyHeader|authorizeUrl" }),
    {
      version: "18",
      timeout: 80,
      retries: 2,
      retryOptions: ["maxNetworkRetries"],
      note: "Its own retries carry an idempotency key"
    }
  ),
  sdk(
    "paypal",
    `@paypal/[\\w-]+.core.PayPalHttpClient().execute|${methodsOf("@paypal/paypal-server-sdk.\\w+Controller")}`
  ),
  sdk("braintree", methodsOf("braintree.(?:BraintreeGateway|connect)", { local: "parse|verify" }), { timeout: 60 }),
  sdk("square", methodsOf("square(?:/legacy)?.(?:Square)?Client"), { timeout: 60 }),
  sdk("paddle", methodsOf("@paddle/paddle-node-sdk.Paddle", { local: "unmarshal|isSignatureValid" }), none),
  sdk("razorpay", methodsOf("razorpay"), none),
  sdk("mollie", methodsOf("@mollie/api-client(?:.createMollieClient)?")),
  sdk("plaid", methodsOf("plaid.PlaidApi"), { ...none, timeoutOptions: ["timeout", "baseOptions.timeout"] }),
  sdk("app-store", methodsOf("@apple/app-store-server-library.AppStoreServerAPIClient"), none)
]

const messaging = [
  sdk(
    "nodemailer",
    "(?:nodemailer~.(?:createTransport|Transporter|Mail)|nodemailer/lib/mailer|@nestjs-modules/mailer.MailerService)().(?:sendMail|verify)",
    {
      notHttp: true,
      version: "7",
      timeout: 600,
      timeoutOptions: ["socketTimeout"],
      note: "2 minutes to connect, 30 s for the greeting and 10 minutes of silence"
    }
  ),
  sdk("sendgrid", "@sendgrid/(?:mail|client)(?:.(?:MailService|Client)())?.(?:send|sendMultiple|request)", {
    ...none,
    version: "8",
    timeoutSetting: /^@sendgrid\S*\.setTimeout/
  }),
  sdk("postmark", methodsOf("postmark.\\w*Client"), { version: "4", timeout: 60, timeoutOptions: [] }),
  sdk("resend", methodsOf("resend.Resend", { local: "verify" }), { ...none, version: "6", neverRejects: true }),
  sdk("mailgun", methodsOf("mailgun.js().client|mailgun-js", { steps: "messages" }), none),
  sdk("imap", methodsOf("imapflow.ImapFlow")),
  sdk(
    "twilio",
    methodsOf("twilio(?:.Twilio)?", { steps: "services|messages|calls|conversations|accounts|phoneNumbers" }),
    { version: "5", timeout: 30 }
  ),
  sdk("slack", `${methodsOf("@slack/web-api.WebClient")}|@slack/bolt.App().client(?:.\\w+){2,3}`, {
    ...none,
    version: "7",
    retries: 10,
    retryOptions: ["retryConfig"]
  }),
  sdk("slack", "@slack/webhook.IncomingWebhook().send", { ...none, note: "Incoming webhooks" }),
  sdk(
    "discord",
    "(?:discord.js|@discordjs/rest).(?:REST().(?:get|post|put|patch|delete)|WebhookClient().send|Client().(?:login|\\w+.fetch))",
    { timeout: 15 }
  ),
  sdk(
    "telegram",
    "(?:node-telegram-bot-api()|telegraf.Telegraf().telegram|grammy.Bot().api).(?:send|get|edit|delete|answer|forward|setWeb)\\w+"
  ),
  sdk("web-push", "web-push.sendNotification", none),
  sdk("twitter", methodsOf("twitter-api-v2(?:.TwitterApi\\w*)?"), none)
]

const directories = [
  sdk(
    "ldap",
    "(?:ldapts.Client|ldapjs.(?:createClient|Client))().(?:bind|search|searchPaginated|add|modify|modifyDN|del|compare|exop|start[tT][lL][sS])",
    { notHttp: true, ...none, version: "ldapts 8, ldapjs 3" }
  ),
  sdk("ldap", "ldap-authentication.authenticate|ldapauth-fork().authenticate", {
    notHttp: true,
    note: "ldap-authentication and ldapauth-fork"
  }),
  sdk(
    "openid-client",
    "openid-client.(?:Issuer.discover|discovery|\\w+Grant|fetchUserInfo|(?:Issuer.discover().|Issuer().|Base)?Client().(?:callback|oauthCallback|userinfo|refresh|grant|revoke|introspect))"
  ),
  sdk("auth0", methodsOf("auth0.\\w+Client"))
]

const services = [
  sdk(
    "octokit",
    "(?:(?:@octokit/(?:rest|core|action)|octokit).Octokit(?:.plugin())?|@actions/github.getOctokit|(?:octokit|@octokit/app).App().getInstallationOctokit)()" +
      "(?:(?!.(?:log|hook).)(?:.\\w+){2,3}|.(?:request|graphql|paginate))|@octokit/(?:request.request|graphql.graphql)(?:.defaults())?",
    {
      ...none,
      version: "request 8.4",
      timeoutOptions: ["signal", "request.signal", "request.timeout", "request.fetch"]
    }
  ),
  sdk("gitlab", methodsOf("@gitbeaker/\\w+.Gitlab")),
  sdk("notion", methodsOf("@notionhq/client.Client"), { timeout: 60, timeoutOptions: ["timeoutMs"] }),
  sdk("linear", methodsOf("@linear/sdk.LinearClient")),
  sdk("hubspot", methodsOf("@hubspot/api-client.Client")),
  sdk(
    "google-sheets",
    "google-spreadsheet.GoogleSpreadsheet().*.(?:load|get(?!Cell)|add|save|update|delete|clear|useService)\\w*",
    none
  ),
  sdk(
    "meilisearch",
    methodsOf("meilisearch.(?:Meili[sS]earch|Index)", { steps: "index|getIndex(?=[(])", local: "generateTenantToken" }),
    {
      ...none,
      timeoutOptions: ["timeout", "signal", "timeOutMs", "requestConfig.signal", "requestInit.signal"]
    }
  ),
  sdk(
    "elasticsearch",
    methodsOf(
      "(?:@elastic/elasticsearch|@opensearch-project/opensearch).Client|@nestjs/elasticsearch.ElasticsearchService",
      { local: "child" }
    ),
    { timeoutOptions: ["requestTimeout", "signal"], retries: 3, retryOptions: ["maxRetries"] }
  ),
  sdk("algolia", methodsOf("algoliasearch(?:.algoliasearch)?", { steps: "initIndex" }), { timeout: 30 }),
  sdk("typesense", methodsOf("typesense.Client", { steps: "collections|documents|aliases|keys" }), {
    timeoutOptions: []
  }),
  sdk("pinecone", methodsOf("@pinecone-database/pinecone.Pinecone", { steps: "[iI]ndex|namespace" })),
  sdk("qdrant", methodsOf("@qdrant/js-client-rest.QdrantClient"), { timeout: 300 }),
  sdk("rss-parser", "rss-parser().parseURL", { timeout: 60 }),
  sdk(
    "yahoo-finance",
    "yahoo-finance2(?:())?.(?:quote\\w*|chart|search|historical|options|insights|screener|fundamentals\\w+)",
    { ...none, timeoutOptions: ["fetchOptions.signal"] }
  ),
  sdk("ethers", methodsOf("ethers(?:.ethers)?(?:.providers)?.(?:JsonRpc|Static\\w+|Alchemy|Infura)?Provider"), {
    timeout: 300
  }),
  sdk("viem", methodsOf("viem.create(?:Public|Wallet)Client", { steps: "extend" }), { timeout: 10, retries: 3 })
]

export const javascript: ReadonlyArray<Library> = [
  ...httpClients,
  ...models,
  ...clouds,
  ...payments,
  ...messaging,
  ...directories,
  ...services
]
