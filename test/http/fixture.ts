import { request as nodeRequest } from 'node:http'
import { EventSourceParserStream } from 'eventsource-parser/stream'
import { startServer } from 'toolfleet'
import { vi } from 'vitest'
import { onCleanup } from '../support/cleanup.ts'
import { plugin } from '../support/fleet.ts'
import { createProject } from '../support/project.ts'

export const TOOLS = plugin(
  `const any = { parameters: { value: { type: 'json' } } }
  tool('echo', async (args) => args, { ...any, isConcurrencySafe: () => true })
  tool('word_count', async ({ text }) => text.split(' ').length, { parameters: { text: { type: 'string', required: true } } })
  tool('whoami', async (_args, { agent }) => ({ id: agent.id, cwd: agent.session.header.cwd, meta: agent.meta }))
  tool('env', async ({ value }) => process.env[value] ?? null, any)
  tool('fail', async () => { throw new Error('it broke') })
  tool('forbidden', async () => 'ran')
  tool('say', async ({ value }) => { console.log(value); return value }, any)
  tool('slow', async (_args, exec) => { exec.progress({ message: 'spinning', current: 1, total: 3 }); for (;;); })
  tool('wait', async ({ value }, exec) => {
    console.log('waiting')
    exec.progress({ message: value ?? 'waiting' })
    while (!existsSync(String(value))) await setTimeout(10, undefined, { signal: exec.signal })
    console.log('released')
    return 'released'
  }, any)
  ctx.tools.guard((exec) => (exec.name === 'forbidden' ? 'not today' : undefined))
  ctx.systemPrompt.section({ name: 'manners', order: 1, text: 'Be brief.' })`,
  `import { existsSync } from 'node:fs'\nimport { setTimeout } from 'node:timers/promises'`,
)

export const TOKENS = [
  { token: 'ops-token', name: 'ops', operator: true },
  { token: 'alice-token', name: 'alice' },
  { token: 'bob-token' },
  { token: 'reader-token', name: 'reader', scope: 'reader' },
  { token: 'backend-token', name: 'backend', delegate: true, scope: 'safe' },
]

export const SETTINGS = {
  pools: { default: { plugins: ['./tools.ts'] } },
  scopes: { reader: { allow: ['echo', 'fail'] }, safe: { deny: ['fail'] } },
  limits: { graceMs: 100, drainMs: 500 },
  http: { port: 0, tokens: TOKENS },
}

export function createFleetProject(config = {}) {
  return createProject({ 'tools.ts': TOOLS, 'toolfleet.yaml': { ...SETTINGS, ...config } })
}

export async function startApi(config = {}, options = {}) {
  const project = createFleetProject(config)
  const server = await startServer(project.config, options)
  onCleanup(() => server.close())
  return { project, server, as: (name: string) => clientOf(server.url, `${name}-token`) }
}

export function clientOf(url: string, token: string | undefined) {
  const authorization = token === undefined ? {} : { authorization: `Bearer ${token}` }

  async function send(method, path, body, { headers = {} } = {}) {
    const isRaw = body === undefined || typeof body === 'string' || body instanceof Uint8Array
    const response = await fetch(url + path, {
      method,
      body: isRaw ? body : JSON.stringify(body),
      headers: { ...authorization, ...headers },
    })
    return { status: response.status, headers: response.headers, body: await response.json() }
  }

  const get = (path, options?) => send('GET', path, undefined, options)
  const post = (path, body?, options?) => send('POST', path, body, options)
  return {
    get,
    post,
    call: (tool, args = {}, options?) => post(`/v1/tools/${tool}`, args, options),

    /** The first call that the list has for `query`, once it has one. */
    findCall: (query: string) => eventually(async () => (await get(`/v1/calls?${query}`)).body.calls[0]),

    /** Unlike `fetch`, it sends any Host, and leaves the body and the reading to the test. */
    open(method, path, headers = {}) {
      const request = nodeRequest(url + path, { method, agent: false, headers: { ...authorization, ...headers } })
      request.on('error', () => {})
      onCleanup(() => request.destroy())
      return request
    },

    async events(query = '') {
      const controller = new AbortController()
      onCleanup(() => controller.abort())
      const { body } = await fetch(`${url}/v1/events?${query}`, { headers: authorization, signal: controller.signal })
      const seen = []
      const ended = (async () => {
        for await (const { event, data } of body
          .pipeThrough(new TextDecoderStream())
          .pipeThrough(new EventSourceParserStream())) {
          seen.push({ event, data: JSON.parse(data) })
        }
      })().catch(() => {})
      const all = (name) => seen.filter(({ event }) => event === name).map(({ data }) => data)
      const next = (name, fits = (_data) => true) => eventually(() => all(name).find(fits))
      return { seen, all, next, ended, close: () => controller.abort() }
    },
  }
}

export function eventually<T>(look: () => T | Promise<T>) {
  return vi.waitUntil(look, { timeout: 20_000, interval: 20 })
}
