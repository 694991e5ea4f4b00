import { expect, test, vi } from 'vitest'
import { createToolProject, register, startHttp, TOKENS } from './fixture.ts'
import { CLIENTS, connectMcp, INITIALIZE } from './mcp-clients.ts'

const KEPT = 'kept-0123456789abcdef'
const tokensWith = (ann) => ({ tokens: [{ token: KEPT }, ...ann] })
const ANN = { name: 'ann', token: TOKENS.open }

async function start() {
  const project = createToolProject({ http: tokensWith([ANN]) })
  const server = await startHttp(project)
  function change(ann) {
    project.write({ 'toolfleet.yaml': { ...JSON.parse(project.read('toolfleet.yaml')), http: tokensWith(ann) } })
    return server.fleet.reload()
  }
  return { server, change }
}

test.each([
  ['removed', []],
  ['replaced', [{ ...ANN, token: TOKENS.maths }]],
  ['narrowed', [{ ...ANN, scope: 'maths' }]],
])('the streams of a token that is %s end with the reload, and those of others go on', async (_how, ann) => {
  const { server, change } = await start()
  const session = (await server.request('/mcp', ANN.token, INITIALIZE)).headers.get('mcp-session-id')
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': '2026-07-28',
    'io.modelcontextprotocol/clientCapabilities': {},
  }
  const params = { notifications: { toolsListChanged: true }, _meta }
  const headers = { 'mcp-protocol-version': '2026-07-28', 'mcp-method': 'subscriptions/listen' }
  const streams = await Promise.all([
    server.request('/v1/events', ANN.token),
    server.request('/mcp', ANN.token, undefined, { headers: { 'mcp-session-id': session } }),
    server.request('/mcp', ANN.token, { jsonrpc: '2.0', id: 1, method: 'subscriptions/listen', params }, { headers }),
  ])
  expect(streams.map((stream) => stream.headers.get('content-type'))).toEqual(Array(3).fill('text/event-stream'))
  const others = await Promise.all(
    Object.keys(CLIENTS).map((kind) => connectMcp(kind, { url: server.url, token: KEPT })),
  )

  await change(ann)
  await Promise.allSettled(streams.map((stream) => stream.text()))
  register(server.fleet.ctx, 'late')
  for (const { heard } of others) {
    await vi.waitFor(() => expect(heard.lists.at(-1)).toContain('late'), 10_000)
    expect(heard.errors).toEqual([])
  }
})
