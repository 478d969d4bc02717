/** The clients of Python. The first entry that matches a call is its library. */
import {
  type Defaults,
  entriesFor,
  type Exceptions,
  generatedCalls,
  generatedDefaults,
  type Library,
  methodsOf,
  verbs
} from "./Library.js"

const { http, model, sdk } = entriesFor("python")

const none: Defaults = { timeout: "none" }

/** For clients that use a plain socket, which `socket.setdefaulttimeout` limits. */
const onSockets: Defaults = { ...none, version: "Python 3", timeoutSetting: /^socket\.setdefaulttimeout/ }

const osError = "builtins.(?:OSError|IOError|EnvironmentError)|socket.error"
const socketTimeout = "builtins.TimeoutError|(?:socket.timeout|asyncio.(?:exceptions.)?TimeoutError)"

/** For a library whose exceptions all descend from `base`. */
const family = (packages: string, base: string, own: Omit<Exceptions, "packages">): Exceptions => ({
  ...own,
  packages,
  connection: `${base}|${own.connection}`,
  timeout: `${base}|${own.timeout}`,
  status: `${base}|${own.status}`
})

/** `requests.ConnectionError` is no kin of the built-in of that name. */
const requests = family("requests", `RequestException|${osError}`, {
  connection: "ConnectionError",
  timeout: "Timeout|ReadTimeout",
  status: "HTTPError",
  // Since 2.27 its decode error is a RequestException too.
  decode: `JSONDecodeError|InvalidJSONError|RequestException|${osError}`
})

const httpx = family("httpx", "HTTPError", {
  connection: "RequestError|TransportError|NetworkError|ConnectError",
  timeout: "RequestError|TransportError|TimeoutException|ReadTimeout",
  status: "HTTPStatusError"
})

/** The vendors' generated clients turn the errors of httpx into their own. */
const generated = (name: string, timeout: number, version: string): Defaults => ({
  ...generatedDefaults(timeout, version),
  exceptions: family(name, "APIError|(?:OpenAI|Anthropic|Groq)Error", {
    connection: "APIConnectionError",
    timeout: "APIConnectionError|APITimeoutError|Timeout",
    status: "APIStatusError|InternalServerError"
  })
})

const sockets = (packages: string, status: string): Exceptions => ({
  packages,
  connection: `${osError}|builtins.Connection(?:Refused|Reset)?Error`,
  timeout: `${osError}|${socketTimeout}`,
  status
})

const httpClients = [
  http(
    "requests",
    `(?:requests(?:.api|(?:.sessions)?.[Ss]ession())?|requests_cache.CachedSession()|cloudscraper.create_scraper()).(?:${verbs}|request|send)`,
    {
      ...none,
      version: "2.32",
      throwsOnStatus: false,
      exceptions: requests
    }
  ),
  http(
    "requests",
    `(?:requests_oauthlib|authlib.integrations.requests_client).OAuth[12]Session().(?:${verbs}|request)`,
    { ...none, throwsOnStatus: false, exceptions: requests, note: "OAuth sessions" }
  ),
  http(
    "requests",
    "(?:requests_oauthlib|authlib.integrations.requests_client).OAuth[12]Session().(?:fetch_\\w*token|refresh_token)",
    { ...none, kind: "sdk", exceptions: requests, note: "OAuth tokens" }
  ),
  http(
    "httpx",
    `(?:httpx(?:.(?:Async)?Client())?|authlib.integrations.httpx_client.\\w+Client()).(?:${verbs}|request|stream|send)`,
    {
      version: "0.28",
      timeout: 5,
      throwsOnStatus: false,
      exceptions: httpx,
      note: "For each phase, not in total"
    }
  ),
  http("aiohttp", `aiohttp(?:.client)?(?:.ClientSession().(?:${verbs}|request|ws_connect)|.request)`, {
    version: "3",
    timeout: 300,
    throwsOnStatus: false,
    exceptions: {
      packages: "aiohttp",
      connection: `ClientError|ClientConnectionError|ClientOSError|ClientConnectorError|${osError}`,
      timeout: `${socketTimeout}|${osError}`,
      status: "ClientError|ClientResponseError",
      decode: "ClientError|ClientResponseError|ContentTypeError"
    }
  }),
  http("urllib", "(?:six.moves.)?urllib.request.(?:urlopen|urlretrieve|build_opener().open)", {
    ...onSockets,
    exceptions: {
      packages: "urllib",
      connection: `URLError|${osError}`,
      timeout: `${osError}|${socketTimeout}`,
      status: `URLError|HTTPError|${osError}`
    }
  }),
  http("urllib3", "urllib3(?:.(?:PoolManager|ProxyManager|HTTPS?ConnectionPool)())?.(?:request|urlopen)", {
    ...none,
    version: "2",
    throwsOnStatus: false,
    exceptions: family("urllib3", "HTTPError|RequestError|MaxRetryError", {
      connection: "ProtocolError",
      timeout: "TimeoutError|ReadTimeoutError",
      status: "ResponseError"
    })
  }),
  http("http.client", "http.client.HTTPS?Connection().request", {
    ...onSockets,
    kind: "sdk",
    exceptions: sockets("http", "HTTPException")
  }),
  http("httplib2", "httplib2.Http().request", { ...none, timeoutSetting: /^socket\.setdefaulttimeout/, kind: "sdk" }),
  http("curl_cffi", `curl_cffi(?:.requests)?(?:.(?:Async)?Session())?.(?:${verbs}|request)`, {
    timeout: 30,
    throwsOnStatus: false
  }),
  http("tornado", "tornado.httpclient.(?:Async)?HTTPClient().fetch", {
    timeout: 20,
    timeoutOptions: ["request_timeout"]
  }),
  http(
    "web3",
    "web3(?:.main)?.(?:Async)?Web3().(?:is_connected|eth.(?:call|estimate_gas|fee_history|get_\\w+|send_\\w+|wait_for_\\w+|contract().*.(?:call|transact|estimate_gas|build_transaction|get_logs)))",
    {
      version: "7.14",
      kind: "sdk",
      timeout: 30,
      retries: 4,
      exceptions: { ...requests, packages: "requests|web3", status: `${requests.status}|Web3\\w+` }
    }
  ),
  http("open-autonomy", "open-autonomy.get_http_response", {
    version: "0.21",
    timeout: 300,
    throwsOnStatus: false,
    note: "A transport error comes back as status 600"
  }),
  http("open-autonomy", "open-autonomy.get_(?:contract|ledger)_api_response", {
    kind: "sdk",
    throwsOnStatus: false,
    note: "Contract and ledger calls. A failure comes back as an error reply"
  })
]

const langChain = "lang(?:chain|graph)\\w*~"
const runnableSteps = "(?:.(?:bind\\w*|with_\\w+|pipe|configurable_\\w+|as_retriever)())*"

const models = [
  model(
    "openai",
    `openai(?:.\\w*(?:OpenAI|Client)${generatedCalls}|(?:.[a-z_]+){1,3}.create|.[A-Z]\\w+.a?create)`,
    generated("openai", 600, "1")
  ),
  model("anthropic", `anthropic.\\w*(?:Anthropic|Client)\\w*${generatedCalls}`, generated("anthropic", 600, "0")),
  model("groq", `groq.\\w*Groq${generatedCalls}`, generated("groq", 60, "0")),
  model(
    "gemini",
    "(?:google.(?:generativeai|genai)|vertexai)\\b.*.(?:generate_content|generate_images|send_message|embed_content|count_tokens)(?:_async|_stream)?",
    {
      version: "0.8",
      timeout: 600,
      timeoutOptions: ["request_options.timeout", "http_options.timeout"]
    }
  ),
  model(
    "litellm",
    "litellm(?:.Router())?.a?(?:completion|embedding|responses|image_generation|transcription|speech|rerank)",
    {
      ...generated("litellm|openai", 600, "1"),
      retries: 0,
      retryOptions: ["num_retries"]
    }
  ),
  model(
    "langchain",
    `${langChain}.(?:(?:Azure|Base)?Chat(?!Prompt|Message)\\w*|BaseL(?:anguageModel|LM)|\\w*OpenAI|Ollama|\\w+LLM|\\w*Embeddings|init_chat_model|` +
      `(?:\\w+Chain|RetrievalQA|AgentExecutor)(?:.from_\\w+)?|initialize_agent|create_\\w*(?:agent|chain)|load_\\w+_chain)()${runnableSteps}` +
      ".a?(?:invoke|stream|stream_events|batch|generate|run|predict|embed_query|embed_documents)",
    {
      timeoutOptions: ["timeout", "request_timeout", "default_request_timeout"],
      retries: 2,
      retryOptions: ["max_retries"],
      exceptions: generated("openai|anthropic|groq", 0, "").exceptions!,
      note: "The deadline depends on the provider's package"
    }
  ),
  model(
    "llama-index",
    "llama_index~.(?:\\w+()|\\w+Index(?:.from_\\w+)?().as_\\w+_engine()).a?(?:complete|chat|stream_chat|stream_complete|query|get_text_embedding)"
  ),
  model("pydantic-ai", "pydantic_ai~.Agent().(?:run|run_sync|run_stream)"),
  model("mistral", "mistralai~.Mistral\\w*()(?:.\\w+)*.(?:chat|complete|stream|create|process)(?:_async)?", {
    timeoutOptions: ["timeout_ms"]
  }),
  model("cohere", methodsOf("cohere.\\w*Client\\w*")),
  model("ollama", "ollama(?:.(?:Async)?Client())?.(?:chat|generate|embed|embeddings|list|show|pull)", none),
  model("replicate", "replicate(?:.Client())?.(?:run|async_run|stream|predictions.\\w+)"),
  model("huggingface", `${methodsOf("huggingface_hub.(?:\\w*InferenceClient|HfApi)")}|huggingface_hub.\\w+_download`)
]

const clouds = [
  sdk(
    "aws",
    methodsOf(
      "(?:(?:aio)?boto3(?:(?:.session)?.Session())?.(?:client|resource)|(?:aio)?botocore.session.get_session().create_client|botocore.client.BaseClient|(?:mypy_boto3|types_\\w*boto\\w*)_\\w+~.\\w+Client)",
      {
        steps: "[A-Z]\\w+|get_paginator|get_waiter|batch_writer",
        local: "generate_presigned_\\w+|can_paginate|register"
      }
    ),
    {
      version: "botocore 1",
      timeout: 60,
      timeoutOptions: ["config.read_timeout"],
      retries: 4,
      retryOptions: ["config.retries"],
      exceptions: {
        packages: "botocore|boto3",
        connection: "BotoCoreError|ConnectionError|EndpointConnectionError",
        timeout: "BotoCoreError|HTTPClientError|ReadTimeoutError",
        status: "ClientError"
      }
    }
  ),
  sdk("minio", methodsOf("minio.Minio", { local: "presigned_\\w+|get_presigned_url" }), { timeout: 300 }),
  sdk(
    "google-cloud",
    methodsOf("google.cloud~.\\w*Client(?:.from_service_account_\\w+)?", {
      steps: "bucket|blob|collection|document|where|order_by|limit|dataset|table",
      local: "generate_signed_url|\\w+_path|batch|key"
    }) + "|google.cloud~.Client().get_bucket().blob().(?:upload|download|delete|exists)\\w*"
  ),
  sdk("googleapis", "(?:googleapiclient|apiclient).discovery.build().*.execute", { timeout: 60 }),
  sdk("google-auth", "google.oauth2.id_token.verify_\\w+|google_auth_oauthlib.flow.\\w+.from_\\w+().fetch_token"),
  sdk("firebase", "firebase_admin.(?:messaging.send\\w*|auth.(?:verify|get|create|update|delete|set)_\\w+)"),
  sdk(
    "azure",
    methodsOf("azure.(?!identity|core)\\w+~.\\w+Client(?:.from_\\w+)?", {
      steps: "get_\\w+_(?:client|sender|receiver)"
    }),
    { timeout: 300, timeoutOptions: ["timeout", "read_timeout"] }
  ),
  sdk("kubernetes", methodsOf("kubernetes(?:_asyncio)?.client.\\w+Api"), {
    ...none,
    timeoutOptions: ["_request_timeout"]
  }),
  sdk("docker", methodsOf("docker.(?:from_env|DockerClient|APIClient)"), { timeout: 60 }),
  sdk("supabase", "supabase.(?:a?create_client|\\w*Client)().*.execute")
]

const payments = [
  sdk(
    "stripe",
    `stripe(?:.[a-z_]+)?.(?!Webhook\\w*.construct|StripeClient|WebhookSignature)[A-Z]\\w+.(?!construct_from|get$)[a-z_]+|${
      methodsOf("stripe.StripeClient", { local: "construct_event" })
    }`,
    {
      timeout: 80,
      retries: 2,
      retryOptions: ["max_network_retries"],
      exceptions: family("stripe", "StripeError", {
        connection: "APIConnectionError",
        timeout: "APIConnectionError",
        status: "APIError"
      })
    }
  ),
  sdk("braintree", methodsOf("braintree.BraintreeGateway", { local: "parse|verify" }), { timeout: 60 }),
  sdk(
    "paypal",
    "paypalrestsdk.\\w+(?:())?.(?:create|execute|find|refund|all)|paypalcheckoutsdk~.PayPalHttpClient().execute"
  ),
  sdk("razorpay", methodsOf("razorpay.Client", { local: "verify_\\w+|set_app_details" }), none),
  sdk("plaid", methodsOf("plaid~.PlaidApi"), { ...none, timeoutOptions: ["_request_timeout"] }),
  sdk("py_clob_client", "py_clob_client(?:.client)?.ClobClient().(?!set_|get_(?:address|\\w+_address)$|assert_)\\w+", {
    version: "on httpx 0.28",
    timeout: 5
  }),
  sdk(
    "py_builder_relayer_client",
    "py_builder_relayer_client(?:.client)?.RelayClient().(?!get_expected_safe|assert_)\\w+(?:().(?:get_transaction|wait))?",
    { ...none, version: "on requests", followUp: /\(\)\.\w+\(\)\./ }
  )
]

const messaging = [
  sdk("smtplib", "smtplib.(?:SMTP|SMTP_SSL|LMTP)(?:().(?:connect|starttls|login|sendmail|send_message))?", {
    notHttp: true,
    ...onSockets,
    exceptions: sockets("smtplib", `SMTPException|SMTPResponseException|${osError}`),
    followUp: /\(\)\./,
    note: "The timeout is set where the connection is made"
  }),
  sdk(
    "imaplib",
    "(?:imaplib.IMAP4(?:_SSL)?|poplib.POP3(?:_SSL)?|ftplib.FTP(?:_TLS)?)(?:().(?:connect|login|select|search|fetch|uid|retr\\w*|stor\\w+))?",
    {
      ...onSockets,
      exceptions: sockets("imaplib|poplib|ftplib", "error\\w*|all_errors|Error"),
      followUp: /\(\)\./,
      note: "With poplib and ftplib"
    }
  ),
  sdk("aiosmtplib", "aiosmtplib.(?:send|SMTP().(?:connect|starttls|login|sendmail|send_message))", {
    notHttp: true,
    timeout: 60
  }),
  sdk(
    "django-mail",
    "django.core.mail(?:.message)?.(?:send_mail|send_mass_mail|mail_admins|mail_managers|Email\\w+().send|get_connection().send_messages)",
    {
      notHttp: true,
      ...none,
      timeoutSetting: /^EMAIL_TIMEOUT$|^socket\.setdefaulttimeout/,
      exceptions: sockets("smtplib", `SMTPException|${osError}`)
    }
  ),
  sdk("flask-mail", "flask_mail.Mail().send\\w*|fastapi_mail.FastMail().send_message", {
    notHttp: true,
    exceptions: sockets("smtplib", `SMTPException|${osError}`),
    note: "With fastapi-mail"
  }),
  sdk("sendgrid", "sendgrid~.SendGridAPIClient().(?:send|client\\b.*.(?:get|post|put|patch|delete))", { ...none }),
  sdk("resend", "resend.[A-Z]\\w+.[a-z]+"),
  sdk("twilio", methodsOf("twilio.rest.Client", { steps: "services|messages|calls|phone_numbers" }), {
    ...none,
    timeoutOptions: ["http_client.timeout"]
  }),
  sdk("slack", methodsOf("slack(?:_sdk)?~.(?:Async)?Web(?:hook)?Client"), {
    timeout: 30,
    exceptions: {
      ...sockets("slack_sdk|slack|urllib", "SlackApiError|SlackClientError"),
      connection: `URLError|${osError}`
    }
  }),
  sdk(
    "telegram",
    "(?:telegram|aiogram).Bot().(?:send|get|edit|delete|answer|forward)_\\w+|telebot.TeleBot().(?:send|get|edit|delete|reply)_\\w+"
  ),
  sdk("apprise", "apprise.Apprise().(?:async_)?notify", { neverRejects: true }),
  sdk("web-push", "pywebpush.webpush")
]

const directories = [
  sdk("ldap", "ldap~.(?:initialize|\\w*LDAPObject)().(?!unbind)(?:\\w+_st?|simple_bind|search|search_ext|result\\d?)", {
    notHttp: true,
    ...none,
    timeoutSetting: /^ldap\S*\.set_option .*OPT_TIMEOUT|^ldap\S*\.timeout$/,
    exceptions: family("ldap", "LDAPError", {
      connection: "SERVER_DOWN",
      timeout: "TIMEOUT",
      status: "UNAVAILABLE|OTHER"
    }),
    note: "python-ldap. `OPT_NETWORK_TIMEOUT` covers only the connection"
  }),
  sdk(
    "ldap",
    "ldap3~.Connection().(?:open|bind|rebind|start_tls|search|add|modify|modify_dn|delete|compare|extend(?:.\\w+)+)",
    { notHttp: true, ...none, timeoutOptions: ["receive_timeout"], note: "ldap3" }
  ),
  sdk("ldap", "ldap3~.Connection", {
    notHttp: true,
    ...none,
    timeoutOptions: ["receive_timeout"],
    onlyWith: "auto_bind"
  }),
  sdk(
    "authlib",
    "authlib.integrations.(?:starlette|flask|django)_client.OAuth()(?:.\\w+(?:())?).(?:authorize_redirect|authorize_access_token|fetch_access_token|userinfo|load_server_metadata|get|post)",
    { timeoutOptions: ["timeout", "client_kwargs.timeout"] }
  ),
  sdk("msal", "msal.\\w+Application().acquire_token\\w+", none),
  sdk("jwks", "jwt~.PyJWKClient().(?:get_signing_key\\w*|fetch_data)", { timeout: 30 }),
  sdk("dns", "dns.(?:async)?resolver(?:.Resolver())?.(?:resolve\\w*|query)", {
    timeout: 5,
    timeoutOptions: ["lifetime"]
  }),
  sdk("paramiko", "paramiko~.SSHClient().(?:connect|exec_command)", none)
]

const services = [
  sdk("github", "github.Github()(?:.get_\\w+())*.(?:get|create|search|edit|update|delete|add|merge)\\w*", {
    timeout: 15
  }),
  sdk("gitlab", methodsOf("gitlab.Gitlab"), none),
  sdk("jira", methodsOf("jira~.JIRA"), none),
  sdk("atlassian", methodsOf("atlassian.[A-Z]\\w+"), { timeout: 75 }),
  sdk("notion", methodsOf("notion_client.(?:Async)?Client"), { timeout: 60, timeoutOptions: [] }),
  sdk("vault", methodsOf("hvac.Client"), { timeout: 30 }),
  sdk(
    "elasticsearch",
    methodsOf("(?:elasticsearch|opensearchpy).(?:Async)?(?:Elasticsearch|OpenSearch)", { steps: "options" }),
    { timeoutOptions: ["timeout", "request_timeout"] }
  ),
  sdk("meilisearch", methodsOf("meilisearch.Client", { steps: "index" }), none),
  sdk("pinecone", methodsOf("pinecone(?:.Pinecone|.Index)", { steps: "Index" })),
  sdk("qdrant", methodsOf("qdrant_client.(?:Async)?QdrantClient")),
  sdk("gql", "gql.Client().execute(?:_async)?", { timeout: 10, timeoutOptions: ["execute_timeout"] }),
  sdk("zeep", "zeep.(?:Async)?Client().service.\\w+", { ...none, timeoutOptions: ["transport.operation_timeout"] }),
  sdk("tweepy", methodsOf("tweepy.(?:Client|API)"))
]

export const python: ReadonlyArray<Library> = [
  ...httpClients,
  ...models,
  ...clouds,
  ...payments,
  ...messaging,
  ...directories,
  ...services
]
