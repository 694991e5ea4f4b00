import { once } from 'node:events'
import { startServer } from 'toolfleet'
import { beforeAll, describe, expect, test } from 'vitest'
import { ROUTES } from '../../dist/coordinator/doors/http/routes/index.js'
import { clientOf, eventually, SETTINGS, startApi, TOKENS } from './fixture.ts'

let api

beforeAll(async () => {
  api = await startApi({ http: { ...SETTINGS.http, allowedHosts: ['fleet.example'] } }, { agentIdleMs: 200 })
})

const namesOf = ({ body }) => body.tools.map(({ name }) => name)

async function statusOf(client, method, path, headers?) {
  const request = client.open(method === 'ALL' ? 'POST' : method, path.replace(/\{\w+\}/g, 'x'), headers).end()
  return (await once(request, 'response'))[0].statusCode
}

describe('tokens', () => {
  test('every route of the API refuses a missing or wrong token', async () => {
    const guarded = ROUTES.filter(({ path }) => /^\/(v1|mcp)/.test(path))
    expect(guarded.length).toBeGreaterThan(10)
    for (const token of [undefined, 'ops-toke', 'ops-token2', '']) {
      for (const { method, path } of guarded) {
        expect([path, await statusOf(clientOf(api.server.url, token), method, path)]).toEqual([path, 401])
      }
    }
    for (const path of ['/healthz', '/readyz'])
      expect((await clientOf(api.server.url, undefined).get(path)).status).toBe(200)
  })

  test.each(['/v1/workers', '/v1/scopes', '/v1/stats', '/v1/events?topics=stats'])(
    '%s is for operators',
    async (path) => {
      const statuses = ['alice', 'backend', 'ops'].map((name) => statusOf(api.as(name), 'GET', path))
      expect(await Promise.all(statuses)).toEqual([403, 403, 200])
    },
  )

  test('a token neither sees nor reaches a tool outside its scope', async () => {
    const reader = api.as('reader')
    expect(namesOf(await reader.get('/v1/tools'))).toEqual(['echo', 'fail'])
    expect(JSON.stringify((await reader.get('/v1/openapi.json')).body)).not.toContain('whoami')
    expect((await reader.call('whoami')).status).toBe(404)
  })

  test("only an operator sees or cancels another's calls and logs", async () => {
    const [alice, bob, ops] = ['alice', 'bob', 'ops'].map(api.as)
    const stream = await bob.events()
    const calling = alice.call('wait', {}, { headers: { 'toolfleet-call-id': 'hers' } })
    await eventually(async () => (await alice.get('/v1/logs')).body.logs.length > 0)
    expect((await bob.get('/v1/calls?agent=http:alice')).body.total).toBe(0)
    expect((await bob.get('/v1/logs')).body.logs).toEqual([])
    expect((await bob.get('/v1/calls/hers')).status).toBe(404)
    expect((await bob.post('/v1/calls/hers/cancel')).status).toBe(404)
    expect((await bob.post('/v1/cancel', { tool: 'wait' })).body.total).toBe(0)
    expect((await ops.post('/v1/calls/hers/cancel')).body.total).toBe(1)
    expect((await calling).body.error.info.code).toBe('ABORTED')
    await bob.call('echo')
    await stream.next('calls', ({ ended }) => ended.length > 0)
    expect(JSON.stringify(stream.seen)).not.toContain('hers')
  })

  test('a cancel with no filter, or a misspelt or empty one, cancels nothing', async () => {
    for (const params of [{}, { tol: 'wait' }, { tool: '' }, { tool: null }, []]) {
      expect((await api.as('ops').post('/v1/cancel', params)).status).toBe(400)
    }
  })

  test('an unnamed token has the same agent id after a restart, and the id does not hold the token', async () => {
    const again = await startApi({ pools: {} })
    const [before, after] = await Promise.all(
      [api, again].map(async ({ as }) => (await as('bob').get('/v1/me')).body.agent),
    )
    expect(before).toMatch(/^http:~[0-9a-f]{16}$/)
    expect(after).toBe(before)
  })

  test('two tokens cannot share a name, and a name cannot pose as a delegated agent', async () => {
    const start = (...names) =>
      startServer({ http: { tokens: names.map((name, index) => ({ name, token: `t${index}` })) } })
    await expect(start('a', 'a')).rejects.toThrow('same name')
    await expect(start('backend/alice')).rejects.toThrow('letters, digits')
  })

  test('a reload takes new tokens and ends the streams of removed ones, unless it fails', async () => {
    const { server, project, as } = await startApi({
      pools: {},
      scopes: {},
      http: { port: 0, tokens: TOKENS.slice(0, 2) },
    })
    const stream = await as('alice').events()
    const http = { port: 0, tokens: [TOKENS[0], TOKENS[2]] }
    const statuses = () => Promise.all(['alice', 'bob'].map(async (name) => (await as(name).get('/v1/me')).status))
    project.write({ 'toolfleet.yaml': { http, coordinator: { plugins: ['./missing.ts'] } } })
    await expect(server.reload()).rejects.toThrow('missing')
    expect(await statuses()).toEqual([200, 401])
    project.write({ 'toolfleet.yaml': { http } })
    await server.reload()
    await stream.ended
    expect(await statuses()).toEqual([401, 200])
  })
})

describe('a delegate', () => {
  const latin1 = (text) => Buffer.from(text).toString('latin1')

  test('names the agent, its cwd and its meta', async () => {
    const headers = { 'toolfleet-agent': latin1('zoë'), 'toolfleet-cwd': '..', 'toolfleet-meta': '{"plan": "free"}' }
    const { body } = await api.as('backend').call('whoami', {}, { headers })
    expect(body.value).toEqual({ id: 'http:backend/zoë', cwd: api.project.path('..'), meta: { plan: 'free' } })
  })

  test('narrows its scope, and never widens it', async () => {
    const headers = { 'toolfleet-scope': 'reader' }
    expect(namesOf(await api.as('backend').get('/v1/tools', { headers }))).toEqual(['echo'])
    expect((await api.as('backend').call('fail', {}, { headers })).status).toBe(404)
  })

  test.each([
    ['alice', { 'toolfleet-agent': 'bob' }, 403],
    ['reader', { 'toolfleet-scope': 'safe' }, 403],
    ['ops', { 'toolfleet-cwd': '/' }, 403],
    ['ops', { 'toolfleet-scope': 'safe' }, 200],
    ['backend', { 'toolfleet-scope': 'none' }, 400],
    ['backend', { 'toolfleet-agent': '' }, 400],
    ['backend', { 'toolfleet-meta': '[1]' }, 400],
  ])('%s sending %j gets %i', async (name, headers, status) => {
    expect((await api.as(name).call('echo', {}, { headers })).status).toBe(status)
  })

  test("sees all its agents' calls, and only one's when it names that one", async () => {
    const backend = api.as('backend')
    const as = (name) => ({ headers: { 'toolfleet-agent': name } })
    for (const name of ['team', 'team/ann']) await backend.call('word_count', { text: 'a' }, as(name))
    const agentsOf = async (options?) =>
      (await backend.get('/v1/calls?tool=word_count', options)).body.calls.map((call) => call.agent)
    expect(await agentsOf()).toEqual(['http:backend/team/ann', 'http:backend/team'])
    expect(await agentsOf(as('team'))).toEqual(['http:backend/team'])
  })

  test('has its idle agents let go, and its busy ones kept', async () => {
    const gone = []
    api.server.fleet.ctx.on('fleet/agent-disposed', ({ id }) => gone.push(id))
    const backend = api.as('backend')
    const busy = backend.call('wait', { value: 'go' }, { headers: { 'toolfleet-agent': 'busy' } })
    await backend.findCall('agent=http:backend/busy')
    await backend.call('echo', {}, { headers: { 'toolfleet-agent': 'idle' } })
    await eventually(() => gone.includes('http:backend/idle'))
    api.project.write({ go: '' })
    expect((await busy).body.value).toBe('released')
  })
})

test.each([
  [{ host: 'localhost:1' }, 200],
  [{ host: '[::1]:1' }, 200],
  [{ host: 'Fleet.Example:443', origin: 'https://fleet.example' }, 200],
  [{ host: 'localhost:1', origin: 'http://localhost:1' }, 200],
  [{ host: 'rebound.example' }, 403],
  [{ host: 'localhost.rebound.example' }, 403],
  [{ host: 'localhost:1', origin: 'http://localhost:2' }, 403],
  [{ origin: 'https://other.example' }, 403],
  [{ origin: 'null' }, 403],
])('a request with %j gets %i, and a probe always passes', async (headers, status) => {
  expect(await statusOf(api.as('alice'), 'GET', '/v1/me', headers)).toBe(status)
  expect(await statusOf(api.as('alice'), 'GET', '/readyz', headers)).toBe(200)
})
