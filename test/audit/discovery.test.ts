import { describe, expect } from "@effect/vitest"
import { column, marked } from "./support.js"

const calls = marked(["call"])
const timeouts = marked(["call", "no-timeout"])

describe("imports", () => {
  const client = "import axios from 'axios'\nexport const http = axios.create()"

  calls("follow the paths of a tsconfig and of its bases", {
    "tsconfig.base.json":
      `{ // shared\n "compilerOptions": { "baseUrl": ".", "paths": { "@core/*": ["libs/core/src/*"], "net": ["nowhere"], }, }, }`,
    "apps/api/tsconfig.json": `{ "extends": ["@tsconfig/node20", "../../tsconfig.base.json"] }`,
    "libs/core/src/http/index.ts": client,
    "apps/api/a.ts":
      "import { http } from '@core/http'\nimport * as direct from 'libs/core/src/http'\nhttp.get(u) <- call\ndirect.http.get(u) <- call"
  })

  calls("follow workspaces, their exports and subpath imports", {
    "packages/net/package.json":
      `{ "name": "@acme/net", "exports": { ".": { "import": "./dist/index.js" }, "./x/*": "./dist/extra/*.js" } }`,
    "packages/net/src/index.ts": "export * from './client.js'",
    "packages/net/src/client.ts": client,
    "packages/net/src/extra/b.ts": client,
    "app/package.json": `{ "imports": { "#http": "./lib/http.js" } }`,
    "app/lib/http.js": client,
    "app/a.ts": `import { http } from '@acme/net'
      import { http as b } from '@acme/net/x/b'
      import { http as c } from '#http'
      http.get(u) <- call
      b.get(u) <- call
      c.get(u) <- call`
  })

  calls("guess a bundler's alias, but not a dependency's name", {
    "package.json": `{ "dependencies": { "@api/client": "1" } }`,
    "src/lib/http.js": client,
    "src/api/client.js": client,
    "src/routes/a.js": `import { http } from '$lib/http'
      import { http as b } from '@/lib/http'
      import { http as other } from '@api/client'
      http.get(u) <- call
      b.get(u) <- call
      other.get(u)`
  })

  calls("follow a Python package in another project of the repository", {
    "libs/net/src/acme_net/__init__.py": "import httpx as hx\nclient = hx.Client()",
    "svc/main.py": "from acme_net import client\nclient.get(u) <- call"
  })
})

describe("a component", () => {
  calls("has its front matter read, although spaces surround the fences", {
    "a.astro": "\uFEFF--- \t\r\nawait fetch(u) <- call\n  ---  \r\n<p>fetch(u)</p>"
  })
})

describe("clients", () => {
  calls("are followed through declared types", {
    "a.ts": `import Stripe from 'stripe'
      import type { AxiosInstance } from 'axios'
      import { S3Client } from '@aws-sdk/client-s3'
      interface Deps { readonly s3: S3Client; cache: Map<string, string> }
      type Api = AxiosInstance | undefined
      const make = () => new Stripe(key)
      function found(): Promise<Stripe> { return container.resolve('stripe') }
      export const a = ({ s3, cache }: Deps) => { cache.get('k'); s3.send(c) } <- call
      export const b = (api: Api) => api?.get(u) <- call
      export const c = (stripe: ReturnType<typeof make>) => stripe.customers.list() <- call
      export const d = async () => (await found()).refunds.create({}) <- call
      export const e = (all: Array<AxiosInstance>) => all.map((api) => api.get(u)) <- call
      export const f = (send: typeof fetch) => send(u) <- call`,
    "b.py": `import httpx
from dataclasses import dataclass
from typing import Annotated, Optional
@dataclass
class Deps:
    http: "httpx.Client"
    names: dict
def a(deps: Deps):
    deps.names.get("k")
    deps.http.get(u) <- call
def b(http: Optional[httpx.Client]):
    http.get(u) <- call
def make() -> httpx.Client | None:
    return registry.lookup()
make().get(u) <- call`
  })

  timeouts("are followed through dependency injection", {
    "a.ts": `import axios from 'axios'
      import { Inject, Module } from '@nestjs/common'
      @Module({ providers: [{ provide: SLOW, useFactory: () => axios.create() }, { provide: 'quick', useValue: axios.create({ timeout: 1 }) }] })
      class App {}
      class A {
        @Inject('quick') private readonly quick
        constructor(@Inject(SLOW) private readonly slow) {}
        a() { return this.slow.get(u) } <- call no-timeout
        b() { return this.quick.get(u) } <- call
      }`,
    "b.py": `import httpx
from typing import Annotated
from fastapi import Depends
async def session():
    async with httpx.AsyncClient(timeout=None) as client:
        yield client
Http = Annotated[httpx.AsyncClient, Depends(session)]
async def a(http: Http):
    await http.get(u) <- call no-timeout
async def b(http=Depends(session)):
    await http.get(u) <- call no-timeout`
  })

  calls("are followed through a framework's state, collections and other objects' fields", {
    "a.js": `const axios = require('axios')
      app.locals.api = axios.create()
      fastify.decorate('billing', axios.create())
      const byTenant = new Map()
      byTenant.set(tenant, axios.create())
      class Holder { static get() { return Holder.instance ??= axios.create() } }
      exports.a = (req) => req.app.locals.api.get(u) <- call
      exports.b = (request) => request.server.billing.get(u) <- call
      exports.c = () => byTenant.get(tenant).get(u) <- call
      exports.d = () => Holder.get().get(u) <- call
      exports.e = (order) => order.api.get(u)`,
    "b.py": `import aiohttp, httpx
async def lifespan(app):
    app["session"] = aiohttp.ClientSession()
    yield {"http": httpx.AsyncClient()}
async def a(request):
    await request.app["session"].get(u) <- call
    await request.state.http.get(u) <- call`
  })

  calls("are followed from a subclass or an implementation to its base", {
    "a.py": `import requests
class Base:
    session = None
    def client(self):
        raise NotImplementedError
    def go(self):
        self.session.get(u) <- call
        self.client().get(u) <- call
class Child(Base):
    def __init__(self):
        self.session = requests.Session()
    def client(self):
        return requests.Session()`
  })

  timeouts("are followed into executors and task queues, with their arguments", {
    "a.py": `import asyncio, functools, requests, threading
async def a(loop, executor, tasks, form):
    await asyncio.to_thread(requests.get, u, timeout=1) <- call
    await loop.run_in_executor(None, requests.get, u) <- call no-timeout
    await loop.run_in_executor(None, functools.partial(requests.get, u, timeout=1)) <- call
    executor.submit(requests.post, u) <- call no-timeout
    executor.map(requests.get, urls) <- call no-timeout
    tasks.add_task(requests.post, url=u, timeout=1) <- call
    threading.Thread(target=requests.get, args=(u,), kwargs={"timeout": 1}) <- call
    await sync_to_async(requests.get)(u) <- call no-timeout
    form.submit(requests.get)
    with ThreadPoolExecutor() as p:
        p.submit(requests.get, u, timeout=1) <- call
@app.task
def send(session):
    session.get(u) <- call no-timeout
send.delay(requests.Session())`
  })

  calls("are found in class properties, static blocks and decorators' arguments", {
    "a.ts": `@Module({ useFactory: () => fetch(u) }) <- call
      export class A {
        static { fetch(u) } <- call
        accessor ready = fetch(u) <- call
        @Transform(() => fetch(u)) name: string <- call
        @Check(() => fetch(u)) go() {} <- call
      }`,
    "b.py": "import requests\n@register(lambda: requests.get(u)) <- call\nclass A: pass"
  })

  calls("are found in components, in Flow, and in scripts with no extension or a loud one", {
    "a.vue": `<template><!-- <script>fetch(no)</script> --></template>
<script lang="ts" generic="T extends A<B>">
const a: string = 'x'; fetch(a) <- call
</script>
<script setup lang="ts">fetch(b)</script> <- call`,
    "b.svelte":
      "<script type=\"application/ld+json\">{ \"a\": 1, \"b\": 2 }</script>\n<script>\n$: fetch(u) <- call\n</script>",
    "c.astro": "---\nconst r: Response = await fetch(u) <- call\n---\n<p>{r}</p>",
    "d.js": "export const f = (u: ?string): Promise<*> => fetch((u: any)) <- call",
    "bin/run": "#!/usr/bin/env node\nfetch(u) <- call",
    "OLD.PY": "import requests\nrequests.get(u) <- call"
  })

  calls("do not include a URL that stays in the program", {
    "a.js":
      "const url = URL.createObjectURL(file)\nfetch(url)\nfetch(`data:text/plain,${text}`)\nfetch(canvas ? url : remote) <- call"
  })
})

describe("the call graph", () => {
  calls("matches no method by its name alone", {
    "a.py": `import requests
class Rates:
    def refresh_rates(self):
        requests.get(u, timeout=1) <- call
def main(cache, helper):
    cache.refresh_rates()
    helper.get_http_response()`
  }, (report) => expect([report.calls[0].callers, column(report, "network")]).toEqual([[], ["unknown"]]))

  calls("goes through an interface to its implementations", {
    "a.ts": `interface Source { load(): Promise<unknown> }
      class Remote implements Source { load() { return fetch(u) } } <- call
      export async function show(source: Source) { await source.load() }`
  }, ({ calls }) => expect(calls[0].callers).toEqual(["a.ts:3"]))

  calls("does not take a registration for a call", {
    "a.js": `const signal = AbortSignal.timeout(1)
      const handlers = []
      const register = (handler) => { handlers.push(handler) }
      for (let n = 0; n < 3; n++) {
        try {
          bus.on('order', async () => { await fetch(u, { signal }) }) <- call
          register(async () => { await fetch(u, { signal }) }) <- call
          await Promise.all(ids.map(async () => { await fetch(u, { signal }) })) <- call
          break
        } catch (error) { log(error) }
      }`
  }, (report) => {
    expect(column(report, "network")).toEqual(["crash", "unknown", "retried"])
    expect(report.calls.map(({ retries }) => retries.length)).toEqual([0, 0, 1])
  })
})

describe("libraries", () => {
  timeouts("of JavaScript are known with their defaults, and their local methods are no calls", {
    "a.ts": `import { ChatOpenAI } from '@langchain/openai'
      import { ChatPromptTemplate } from '@langchain/core/prompts'
      import { GetObjectCommand, S3Client } from '@aws-sdk/client-s3'
      import { NodeHttpHandler } from '@smithy/node-http-handler'
      import { Storage } from '@google-cloud/storage'
      import { BlobServiceClient } from '@azure/storage-blob'
      import Stripe from 'stripe'
      import nodemailer from 'nodemailer'
      import { Client } from 'ldapts'
      import { HttpService } from '@nestjs/axios'
      import { HttpClient } from 'effect/unstable/http'
      import { LanguageModel } from '@effect/ai'
      import axios from 'axios'
      new ChatOpenAI().withStructuredOutput(schema).invoke(q) <- call
      ChatPromptTemplate.fromTemplate(t).invoke(q)
      ChatPromptTemplate.fromTemplate(t).pipe(new ChatOpenAI()).pipe(parser).invoke(q) <- call
      new S3Client({}).send(new GetObjectCommand({})) <- call no-timeout
      new S3Client({ requestHandler: new NodeHttpHandler({ requestTimeout: 9 }) }).send(command) <- call
      new S3Client({}).destroy()
      new Storage().bucket(b).file(f).download() <- call
      BlobServiceClient.fromConnectionString(c).getContainerClient(n).exists() <- call no-timeout
      new Stripe(k).paymentIntents.create({}).then((intent) => intent.id.trim()) <- call
      new Stripe(k).webhooks.constructEvent(body)
      nodemailer.createTransport({}).sendMail({}) <- call
      new Client({ url }).bind(dn, password) <- call no-timeout
      new Client({ url, timeout: 5 }).search(dn) <- call
      export const nest = (http: HttpService) => http.get(u) <- call no-timeout
      export const web = HttpClient.get(u) <- call no-timeout
      export const answer = LanguageModel.generateText({ prompt }) <- call no-timeout
      axios[verb](u) <- call no-timeout`
  })

  timeouts("of Effect are followed through pipes and callbacks", {
    "a.ts": `import { HttpClient, HttpClientRequest } from '@effect/platform'
      import { Effect } from 'effect'
      export const a = HttpClientRequest.get(u).pipe(HttpClient.execute, Effect.timeout("2 seconds")) <- call
      export const b = Effect.flatMap(HttpClient.HttpClient, (client) => client.get(u)) <- call no-timeout
      export const c = HttpClient.HttpClient.pipe(Effect.flatMap((client) => client.get(u))) <- call no-timeout`
  }, ({ calls, findings }) => expect([calls[0].timeout.seconds, findings.length]).toEqual([2, 2]))

  timeouts("of Python are too", {
    "a.py": `import boto3, ldap, ldap3, requests, smtplib, stripe
from google.cloud import storage
from langchain_anthropic import ChatAnthropic
from langchain_core.prompts import ChatPromptTemplate
from django.core.mail import send_mail
prompt = ChatPromptTemplate.from_template(t)
prompt.invoke(q)
(prompt | ChatAnthropic() | parser).invoke(q) <- call
boto3.client("s3").put_object(Key=k) <- call
boto3.client("s3").generate_presigned_url("get")
boto3.resource("dynamodb").Table(t).get_item(Key=k)["Item"].get("a") <- call
storage.Client().bucket(b).blob(n).upload_from_string(s) <- call
stripe.checkout.Session.create() <- call
stripe.Webhook.construct_event(body)
with smtplib.SMTP(host) as mail: <- call no-timeout
    mail.send_message(m) <- call
send_mail(subject) <- call no-timeout
ldap.initialize(url).simple_bind_s(dn) <- call no-timeout
ldap3.Connection(server, receive_timeout=5).search(dn) <- call
ldap3.Connection(server, auto_bind=True) <- call no-timeout
ldap3.Connection(server, auto_bind=False)
getattr(requests, verb)(u) <- call no-timeout`
  })

  timeouts(
    "can be declared",
    {
      "resilience-audit.json": JSON.stringify({
        clients: [{
          name: "ledger",
          calls: ["@acme/ledger.Ledger().**", "acme.ledger.*"],
          timeoutOptions: ["deadline"],
          retries: 2
        }],
        notClients: ["kv-client"]
      }),
      "a.ts": `import { Ledger } from '@acme/ledger'
      import { KvClient } from 'kv-client'
      new Ledger().entries.post({}) <- call no-timeout
      new Ledger({ deadline: 500 }).close2() <- call
      new KvClient().get('k')`,
      "b.py": "from acme import ledger\nledger.post(1) <- call no-timeout"
    },
    ({ calls, notAnalysed }) =>
      expect([calls[1], notAnalysed]).toMatchObject([{
        stack: "ledger",
        timeout: { seconds: 0.5 },
        retries: [{ attempts: 3 }]
      }, []])
  )

  calls("that are not known are named as not analysed", {
    "a.ts": `import { ShipClient } from 'shipwell'
      import weather from 'skycast'
      import { format } from 'date-fns'
      import { Parser } from 'marked'
      await new ShipClient().labels.buy(order)
      await weather({ apiKey }).today(city)
      new Parser({ gfm: true }).parse(format(day))`,
    "b.py": "import zorp, yaml\nzorp.connect(dsn).send(yaml.safe_load(text))"
  }, ({ notAnalysed }) =>
    expect(notAnalysed).toEqual([
      { package: "shipwell", places: ["a.ts:5"] },
      { package: "skycast", places: ["a.ts:6"] },
      { package: "zorp", places: ["b.py:2"] }
    ]))
})
