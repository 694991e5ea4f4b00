import { beforeAll, describe, expect, test } from 'vitest'
import { runCli } from '../support/cli.ts'
import { startDsh } from './dsh-harness.ts'
import { createToolProject, startHttp, TOKENS, TOOLS, toolCall } from './fixture.ts'
import { CLIENTS, connectMcp } from './mcp-clients.ts'

/** What each tool's caller is told. `open` shows that the door works, so that the others fail for the right reason. */
const EXPECTED = {
  open: 'ran open',
  hidden: 'unknown tool "hidden"',
  denied: 'policy says no',
  guarded: 'the guard says no',
  unapproved: 'the user rejected tool "unapproved"',
}

const RELAY = `(args, exec) => ctx.tools
  .execute({ callId: 'inner', name: args.name, arguments: {}, signal: exec.signal, parent: exec.token })
  .then(({ content }) => content[0].text)`

const POOL = TOOLS.replace(
  "  tool('spin'",
  `  for (const name of ${JSON.stringify(Object.keys(EXPECTED))}) tool(name, {}, text, () => 'ran ' + name)
  tool('relay', {}, text, ${RELAY})
  tool('spin'`,
)

const POLICY = `
export const inject = ['tools']
export function apply(ctx) {
  ctx.on('tools/pre-execute', (exec, next) => (exec.name === 'denied' ? { kind: 'deny', reason: 'policy says no' } : next()))
  ctx.tools.guard((exec) => (exec.name === 'guarded' ? 'the guard says no' : undefined))
  ctx.on('approval/request', () => 'rejected')
  const output = { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] }
  ctx.tools.register({ name: 'local_relay', description: '', parameters: {}, output, execute: ${RELAY} })
}
`

let project
let server
let agent
beforeAll(async () => {
  project = createToolProject(
    {
      coordinator: { plugins: ['./policy.js'] },
      scopes: { limited: { deny: ['hidden'], requireApproval: ['unapproved'] }, wide: { deny: ['spin'] } },
      http: {
        tokens: [
          { token: TOKENS.open, scope: 'limited' },
          { token: TOKENS.delegate, scope: 'limited', delegate: true },
        ],
      },
    },
    { 'tools.js': POOL, 'policy.js': POLICY },
  )
  server = await startHttp(project)
  agent = server.fleet.createAgent({ scope: 'limited' })
})

const textOf = ({ content }) => content[0].text
const fetchJson = async (path, body?, token = TOKENS.open, headers = {}) =>
  (await server.request(path, token, body, { headers })).json()
const cli = (...args) => runCli([...args, '--scope', 'limited'], { cwd: project.directory })

const overHttp = (token, headers?) => () => ({
  list: () => fetchJson('/v1/tools', undefined, token, headers),
  call: async (name) => textOf(await fetchJson(`/v1/tools/${name}`, {}, token, headers)),
})

const overMcp = (kind, target) => async () => {
  const { client, call } = await connectMcp(kind, target())
  return { list: () => client.listTools(), call: (name) => call(name).then(textOf, (error) => error.message) }
}

const nestedIn = (relay) => () => ({
  call: async (name) => textOf(await server.fleet.call(relay, { name }, { agent })),
})

/** Each opens a door for an agent of the scope `limited`. One with no `list` shows no tools of the fleet's. */
const DOORS: Record<string, () => any> = {
  library: () => ({
    list: () => server.fleet.ctx.tools.schemas(agent),
    call: async (name) => textOf(await server.fleet.call(name, {}, { agent })),
  }),
  command: () => ({
    list: async () => JSON.parse((await cli('tools', '--json')).stdout),
    call: async (name) => textOf(JSON.parse((await cli('call', name, '--json')).stdout)),
  }),
  'OpenAI turn': () => ({
    list: () => server.fleet.tools({ agent }),
    call: async (name) => (await server.fleet.callAll([toolCall('1', name)], { agent }))[0].content,
  }),
  'Anthropic turn': () => ({
    list: () => server.fleet.tools({ agent, format: 'anthropic' }),
    async call(name) {
      const [message] = await server.fleet.callAll([{ type: 'tool_use', id: '1', name, input: {} }], {
        agent,
        format: 'anthropic',
      })
      return message.content[0].content
    },
  }),
  HTTP: overHttp(TOKENS.open),
  'HTTP, by a delegate that names a wider scope': overHttp(TOKENS.delegate, { 'toolfleet-scope': 'wide' }),
  'turn over HTTP': () => ({
    list: () => fetchJson('/v1/tools?format=openai'),
    call: async (name) => (await fetchJson('/v1/turns', [toolCall('1', name)])).messages[0].content,
  }),
  ...Object.fromEntries(
    Object.keys(CLIENTS).flatMap((kind) => [
      [`MCP on stdio, ${kind}`, overMcp(kind, () => ({ cwd: project.directory, args: ['--scope', 'limited'] }))],
      [`MCP over HTTP, ${kind}`, overMcp(kind, () => ({ url: server.url, token: TOKENS.open }))],
    ]),
  ),
  async 'DSH plugin'() {
    const dsh = await startDsh(project)
    await dsh.offload({ scope: 'limited' })
    const session = await dsh.createAgent('session')
    return { call: async (name) => textOf(await dsh.call(name, {}, { agent: session })) }
  },
  'call nested in a thread': nestedIn('relay'),
  'call nested in the coordinator': nestedIn('local_relay'),
}

describe('no door reaches a hidden or denied tool', () => {
  test.each(Object.keys(DOORS))('%s', async (name) => {
    project.write({ 'ran.log': '' })
    const door = await DOORS[name]!()
    for (const [tool, told] of Object.entries(EXPECTED)) expect(await door.call(tool)).toContain(told)
    expect(project.lines('ran.log').filter((tool) => tool !== 'relay')).toEqual(['open'])
    expect((await door.call('absent')).replace('absent', 'hidden')).toBe(await door.call('hidden'))

    if (!door.list) return
    const listed = JSON.stringify(await door.list())
    expect(listed).toContain('"open"')
    expect(listed).not.toContain('hidden')
  })
})

test("nor does a tool that DSH's own scopes hide, or its own policy denies, reach the fleet", async () => {
  project.write({ 'ran.log': '' })
  const dsh = await startDsh(project)
  await dsh.offload()
  const session = await dsh.createAgent('session')
  session.ctx.tools.restrict({ deny: ['hidden'] })
  dsh.ctx.on('tools/pre-execute', (exec, next) =>
    exec.name === 'echo' ? { kind: 'deny', reason: 'DSH says no' } : next(),
  )
  const told: string[] = []
  for (const name of ['open', 'hidden', 'echo']) told.push(textOf(await dsh.call(name, {}, { agent: session })))
  expect(told).toEqual(['ran open', 'Error: unknown tool "hidden"', 'Error: DSH says no'])
  expect(project.lines('ran.log')).toEqual(['open'])
})
