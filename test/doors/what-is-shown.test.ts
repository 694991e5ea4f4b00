import { expect, test } from 'vitest'
import { captureLog } from '../support/log.ts'
import { startDsh } from './dsh-harness.ts'
import { createToolProject, register, startFleet, startHttp, TOKENS } from './fixture.ts'
import { connectMcp } from './mcp-clients.ts'

const http = { tokens: [{ token: TOKENS.open }, { token: TOKENS.maths, scope: 'maths' }] }
const IMAGE = { type: 'image', mimeType: 'image/png', data: 'AAAA' }
const NOTE = { type: 'text', text: 'Mind the gap.' }

async function addContext(_args, exec) {
  exec.deferContext({ id: 'm', role: 'user', content: [NOTE, IMAGE], source: { kind: 'plugin' } })
  return 1
}

test("a result's contexts reach an MCP client and an Anthropic model, images included", async () => {
  const server = await startHttp(createToolProject({ http }))
  register(server.fleet.ctx, 'remind', { execute: addContext })
  const { call } = await connectMcp('v1 client, 2025', { url: server.url, token: TOKENS.open })
  expect((await call('remind')).content).toEqual([{ type: 'text', text: '1' }, NOTE, IMAGE])

  const fleet = await startFleet()
  register(fleet.ctx, 'remind', { execute: addContext })
  const [{ content }] = await fleet.callAll([{ type: 'tool_use', id: '1', name: 'remind' }], { format: 'anthropic' })
  expect(content.slice(1)).toEqual([
    NOTE,
    { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } },
  ])
})

test('a policy that rewrites only content is warned of, once, at the doors where a model may read the value', async () => {
  const policy = `export function apply(ctx) {
    ctx.on('tools/post-execute', (exec, _result, next) => exec.name === 'echo' ? { kind: 'accept', content: [] } : next())
  }`
  const project = createToolProject({ http, coordinator: { plugins: ['./policy.js'] } }, { 'policy.js': policy })
  const logged = captureLog()
  const server = await startHttp(project)
  await server.fleet.call('echo', {})
  expect(logged).toEqual([])

  const dsh = await startDsh(project)
  await dsh.offload()
  for (const { call } of [await connectMcp('v2 client, 2026', { url: server.url, token: TOKENS.open }), dsh]) {
    for (const name of ['where', 'echo', 'echo']) await call(name, {})
  }
  expect(logged.map(({ msg }) => [msg])).toEqual([
    [expect.stringMatching(/only the content of tool "echo", but MCP clients/)],
    [expect.stringMatching(/only the content of tool "echo", but DSH/)],
  ])
})

test("the record of a call to a hidden tool is like an absent one's", async () => {
  const server = await startHttp(createToolProject({ http }))
  const card = { card: 'terminal', title: 'launch --site=north' }
  register(server.fleet.ctx, 'launch', { presentCall: () => card, presentResult: () => card })
  async function cardsFor(token) {
    const id = (await server.request('/v1/tools/launch', token, {})).headers.get('toolfleet-call-id')
    const { callCard, resultCard } = await (await server.request(`/v1/calls/${id}`, token)).json()
    return [callCard.title, resultCard.title]
  }
  expect(await cardsFor(TOKENS.open)).toEqual([card.title, card.title])
  expect(await cardsFor(TOKENS.maths)).toEqual(['launch', 'launch'])
})

test('a server that drains refuses a turn with 503, so that the client can try another', async () => {
  const project = createToolProject({ http })
  const server = await startHttp(project)
  const { promise, resolve } = (Promise as any).withResolvers()
  register(server.fleet.ctx, 'held', { execute: () => promise })
  void server.fleet.call('held', {})
  void server.close()
  expect((await server.request('/v1/turns', TOKENS.open, [])).status).toBe(503)
  resolve(null)
})
