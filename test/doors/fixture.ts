import { existsSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { createCoordinator, startServer } from 'toolfleet'
import { expect, vi } from 'vitest'
import { startBroker } from '../support/broker.ts'
import { onCleanup } from '../support/cleanup.ts'
import { spawnCli } from '../support/cli.ts'
import { createProject, REPOSITORY } from '../support/project.ts'

/** Every tool notes its start in `ran.log`, whichever process runs it. */
export const TOOLS = `
import { spawnSync } from 'node:child_process'
import { appendFileSync, writeSync } from 'node:fs'
import { setTimeout as delay } from 'node:timers/promises'
import { isMainThread } from 'node:worker_threads'

export const inject = ['tools']

export function apply(ctx) {
  const tool = (name, properties, schema, execute, more) =>
    ctx.tools.register({
      name,
      description: 'The ' + name + ' tool.',
      parameters: { type: 'object', properties },
      output: { schema, render: (_args, value) => [{ type: 'text', text: typeof value === 'string' ? value : JSON.stringify(value) }] },
      async execute(args, exec) {
        appendFileSync(new URL('ran.log', import.meta.url), name + '\\n')
        return execute(args, exec)
      },
      ...more,
    })
  const text = { type: 'string' }

  tool('add', { a: { type: 'number' }, b: { type: 'number' } }, { type: 'number' }, ({ a, b }) => a + b)
  tool('echo', {}, { type: 'object' }, (args) => args)
  tool('where', {}, { type: 'object' }, (_args, { agent }) => ({ pid: process.pid, isMainThread, cwd: agent?.session.header.cwd ?? null }))
  tool('repeat', { count: { type: 'integer' } }, text, ({ count }) => 'x'.repeat(count))
  tool('fail', {}, { type: 'object' }, () => { throw new Error('it broke') })
  tool('steps', {}, text, async (_args, exec) => {
    for (const current of [1, 2, 3]) {
      exec.progress({ message: 'step ' + current, current, total: 3 })
      await delay(150)
    }
    return 'done'
  })
  tool('spin', {}, text, () => { while (true) {} })
  tool('noisy', {}, text, () => {
    console.log('noise from a thread')
    writeSync(1, 'noise on fd 1 of a pool\\n')
    spawnSync('echo', ['noise from the child of a pool'], { stdio: 'inherit' })
    return 'quiet'
  })
}
`

/** Notes in `results.log` how each call ended. */
export const RECORDER = `
import { appendFileSync } from 'node:fs'
export function apply(ctx) {
  ctx.on('tools/result', (exec, { error }) =>
    appendFileSync(new URL('results.log', import.meta.url), exec.name + ' ' + (error ? (error.info?.code ?? 'error') : 'ok') + '\\n'))
}
`

export function createToolProject(config = {}, files = {}) {
  const project = createProject({
    'tools.js': TOOLS,
    'recorder.js': RECORDER,
    'package.json': { type: 'module' },
    'toolfleet.yaml': {
      coordinator: { plugins: ['./recorder.js'] },
      pools: { default: { plugins: ['./tools.js'] } },
      scopes: { maths: { allow: ['add'] } },
      limits: { graceMs: 100 },
      ...config,
    },
    ...files,
  })
  const lines = (name) => (existsSync(project.path(name)) ? project.read(name).trimEnd().split('\n') : [])
  return {
    ...project,
    lines,
    /** Waits until the log has `count` such lines. */
    logged: (name, line, count = 1) =>
      vi.waitFor(() => expect(lines(name).filter((one) => one === line)).toHaveLength(count), 15_000),
  }
}

/** The same, with its pool on a worker in another process, behind a broker. */
export async function createRemoteProject(config = {}, files = {}) {
  const project = createToolProject({ nats: (await startBroker()).url, ...config }, files)
  await spawnCli(['worker'], { cwd: project.directory }).waitForLine(/serving/i)
  return project
}

export async function startFleet(config = {}) {
  const fleet = await createCoordinator(config)
  onCleanup(() => fleet.close())
  return fleet
}

export const TOKENS = {
  open: 'open-0123456789abcdef',
  maths: 'maths-0123456789abcdef',
  delegate: 'delegate-0123456789abcdef',
}

export async function startHttp(project, options = {}) {
  const server = await startServer(project.config, { port: 0, ...options })
  onCleanup(() => server.close())
  return {
    ...server,
    /** A GET, or with a body a POST, unless `init` says otherwise. */
    request: (path, token, body?, { headers, ...init }: any = {}) =>
      fetch(server.url + path, {
        ...(body !== undefined && { method: 'POST', body: typeof body === 'string' ? body : JSON.stringify(body) }),
        headers: {
          authorization: `Bearer ${token}`,
          accept: 'application/json, text/event-stream',
          'content-type': 'application/json',
          ...headers,
        },
        ...init,
      }),
  }
}

/** Registers a tool that runs in this process and, by default, returns its arguments. */
export function register(ctx, name, more = {}) {
  return ctx.tools.register({
    name,
    description: `The ${name} tool.`,
    parameters: { type: 'object', properties: {} },
    output: { schema: {}, render: (_args, value) => [{ type: 'text', text: JSON.stringify(value) }] },
    execute: async (args) => args,
    ...more,
  })
}

export const toolCall = (id, name, args: unknown = {}) => ({
  id,
  type: 'function',
  function: { name, arguments: typeof args === 'string' ? args : JSON.stringify(args) },
})

/** A chat completions API on loopback. `reply` gives the assistant's message for a request. */
export async function startMockModel(reply) {
  const requests: any[] = []
  const server = createServer(async (incoming, outgoing) => {
    const request: any = await json(incoming)
    requests.push(request)
    const message = { role: 'assistant', content: null, ...reply(request) }
    const finish_reason = message.tool_calls ? 'tool_calls' : 'stop'
    outgoing.setHeader('content-type', request.stream ? 'text/event-stream' : 'application/json')
    if (!request.stream) return outgoing.end(JSON.stringify({ choices: [{ index: 0, message, finish_reason }] }))
    const delta = { ...message, tool_calls: message.tool_calls?.map((call, index) => ({ index, ...call })) }
    outgoing.end(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\ndata: [DONE]\n\n`)
  })
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve))
  onCleanup(() => server.close().closeAllConnections())
  return { url: `http://127.0.0.1:${(server.address() as any).port}`, requests }
}

/** The fenced blocks of one language in a page of the manual. */
export function examplesIn(page, language) {
  const text = readFileSync(join(REPOSITORY, 'docs', page), 'utf8')
  return [...text.matchAll(/^```(\w+)\n(.*?)^```/gms)].filter((match) => match[1] === language).map((match) => match[2])
}
