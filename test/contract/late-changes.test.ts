import { expect, test } from 'vitest'
import { gist, plugin, startFleet } from '../support/fleet.ts'

const FILES = { 'tools.ts': plugin(`tool('outer', async () => 'outer'); tool('guarded', async () => 'ran')`) }

test("a nested call that starts after its outer call has ended still runs as that call's agent", async () => {
  const { fleet } = await startFleet(FILES, { way: 'in process' })
  const agent = fleet.createAgent()
  agent.ctx.tools.restrict({ deny: ['guarded'] })
  let parent
  fleet.ctx.on('tools/pre-execute', (exec, next) => {
    parent ??= exec.token
    return next()
  })
  await fleet.call('outer', {}, { agent })
  const { signal } = new AbortController()
  const late = await fleet.ctx.tools.execute({ callId: 'late', name: 'guarded', arguments: {}, parent, signal })
  expect(gist(late)).toBe('UNKNOWN_TOOL')
})

test('a tool that comes into sight after policy has decided does not skip its approval', async () => {
  const scopes = { careful: { requireApproval: ['guarded'] } }
  const { fleet } = await startFleet(FILES, { way: 'in process', config: { scopes } })
  const agent = fleet.createAgent({ scope: 'careful' })
  const lift = agent.ctx.tools.restrict({ deny: ['guarded'] })
  fleet.ctx.on('tools/pre-execute', (_exec, next) => {
    lift()
    return next()
  })
  expect(gist(await fleet.call('guarded', {}, { agent }))).toBe('UNKNOWN_TOOL')
})

test('a call whose retry is refused does not end with a code that says it never ran', async () => {
  const { fleet } = await startFleet(FILES, { way: 'in process', config: { limits: { perAgent: { perMinute: 1 } } } })
  fleet.ctx.on('tools/execute', async (_exec, next) => (await next()) && next())
  const { error } = await fleet.call('guarded', {}, { agent: fleet.createAgent() })
  expect(error).toMatchObject({ info: { code: 'WORKER_LOST' }, message: expect.stringContaining('perMinute') })
})
