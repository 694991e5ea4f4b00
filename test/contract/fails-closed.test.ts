import { Context } from '@deepseek-ai/cordis'
import { createCoordinator } from 'toolfleet'
import ToolRuntime, { defineTool } from 'toolfleet/tools'
import { describe, expect, test } from 'vitest'
import { onCleanup } from '../support/cleanup.ts'
import { gate, gist, plugin, startFleet } from '../support/fleet.ts'

const output = { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] }
const define = (execute) => defineTool({ name: 'act', description: '', parameters: {}, output, execute })
const deny = () => ({ kind: 'deny', reason: 'denied' })

/** A coordinator with one tool, `act`, whose runs are counted. */
async function start(config = {}) {
  const fleet = await createCoordinator(config)
  onCleanup(() => fleet.close())
  const runs = []
  fleet.ctx.tools.register(define(async () => runs.push(1) && 'private'))
  return { fleet, ctx: fleet.ctx, runs, act: async (options?) => gist(await fleet.call('act', {}, options)) }
}

describe('the body does not run when', () => {
  test.each([
    ['allows after it', async (_exec, next) => (await next()) && { kind: 'allow' }],
    ['asks after it', async (_exec, next) => (await next()) && { kind: 'ask' }],
    ['allows without waiting for it', (_exec, next) => next() && { kind: 'allow' }],
  ])('an inner listener denies and an outer one %s', async (_title, outer) => {
    const { ctx, runs, act } = await start()
    ctx.on('tools/pre-execute', outer)
    ctx.on('tools/pre-execute', () => new Promise(setImmediate).then(deny))
    expect([await act(), runs]).toEqual(['denied', []])
  })

  test.each([[undefined], [null], [true], ['allow'], [{}], [{ kind: 'Allow' }]])(
    'a listener decides %j',
    async (decision) => {
      const { ctx, runs, act } = await start()
      ctx.on('tools/pre-execute', () => decision)
      expect([await act(), runs]).toEqual([expect.stringContaining('must return next(), or a decision'), []])
    },
  )

  test('an inner listener fails after an outer one has allowed without waiting for it', async () => {
    const { ctx, runs, act } = await start()
    ctx.on('tools/pre-execute', (_exec, next) => {
      void next()
      return { kind: 'allow' }
    })
    ctx.on('tools/pre-execute', () => new Promise(setImmediate).then(() => Promise.reject(new Error('no rules'))))
    expect([await act(), runs]).toEqual(['no rules', []])
  })

  test('a listener denies with no reason', async () => {
    const { ctx, runs, act } = await start()
    ctx.on('tools/pre-execute', () => ({ kind: 'deny' }))
    expect([await act(), runs]).toEqual(['tool "act" was denied by policy', []])
  })

  test.each([
    ['is async', async () => undefined],
    ['is async and throws', () => Promise.reject(new Error('unheard'))],
    ['returns false', () => false],
  ])('a guard %s', async (_title, guard) => {
    const { ctx, runs, act } = await start()
    ctx.tools.guard(guard)
    expect([await act(), runs]).toEqual([expect.stringContaining('a guard must return a string'), []])
  })

  test.each(['name', 'arguments', 'agent'])('a listener replaces exec.%s', async (field) => {
    const { ctx, runs, act } = await start()
    ctx.on('tools/pre-execute', (exec, next) => Object.assign(exec, { [field]: {} }) && next())
    expect([await act(), runs]).toEqual([expect.stringContaining('read-only'), []])
  })

  test('a listener never answers', async () => {
    const { ctx, runs, act } = await start({ limits: { timeoutMs: 100, graceMs: 0 } })
    const late = gate()
    ctx.on('tools/pre-execute', () => late.opened)
    const controller = new AbortController()
    const results = Promise.all([act(), act({ signal: controller.signal })])
    controller.abort()
    expect(await results).toEqual(['POLICY_UNAVAILABLE', 'ABORTED_BEFORE_DISPATCH'])
    late.open({ kind: 'allow' })
    await new Promise(setImmediate)
    expect(runs).toEqual([])
  })

  test('a restriction arrives while policy is deciding', async () => {
    const { fleet, ctx, runs, act } = await start()
    const agent = fleet.createAgent()
    ctx.on('tools/pre-execute', async (_exec, next) => agent.ctx.tools.restrict({ allow: [] }) && next())
    expect([await act({ agent }), runs]).toEqual(['UNKNOWN_TOOL', []])
  })

  test('a wrapper calls next() after it has answered', async () => {
    const { ctx, runs, act } = await start()
    let later
    ctx.on('tools/execute', (_exec, next) => (later = next) && { isError: false, value: 'cached' })
    expect([await act(), gist(await later()), runs]).toEqual(['cached', 'ABORTED_BEFORE_DISPATCH', []])
  })

  test("the agent is a copy, an id or another coordinator's", async () => {
    const { fleet, runs, act } = await start()
    const other = await start()
    for (const agent of [structuredClone(fleet.createAgent()), 'ann', other.fleet.createAgent()]) {
      expect(await act({ agent })).toContain('agent must be the very object')
    }
    expect([...runs, ...other.runs]).toEqual([])
  })
})

describe("the tool's value is withheld when", () => {
  test.each([
    ['decides nothing', () => undefined],
    ['decides something unknown', () => ({ kind: 'redact' })],
    ['blocks without feedback', () => ({ kind: 'block' })],
    ['gives content that is no list of blocks', () => ({ kind: 'accept', content: 'clean' })],
    ['gives content that is not JSON', () => ({ kind: 'accept', content: [{ type: 'image', attachment: undefined }] })],
    ['never answers', () => new Promise(() => {})],
  ])('a post-execute listener %s', async (_title, listener) => {
    const { fleet, ctx } = await start({ limits: { timeoutMs: 100 } })
    ctx.on('tools/post-execute', listener)
    const result = await fleet.call('act', {})
    expect(result.isError).toBe(true)
    expect(JSON.stringify(result)).not.toContain('private')
  })

  test.each([[undefined], [{ isError: true }], [{ isError: true, error: null, content: [] }]])(
    'a wrapper answers %j',
    async (answer) => {
      const { ctx, act } = await start()
      ctx.on('tools/execute', async (_exec, next) => (await next()) && answer)
      expect(await act()).toContain('a tools/execute listener must return next(), or a result')
    },
  )
})

test('a misspelt option or scope is an error, not an agent with no restrictions', async () => {
  const { fleet } = await start({ scopes: { reader: { deny: ['acct'] } } })
  expect(() => fleet.createAgent({ scopes: 'reader' })).toThrow('createAgent has no option "scopes"')
  expect(() => fleet.createAgent({ scope: 'raeder' })).toThrow('unknown scope "raeder"')
  expect(() => fleet.createAgent({ scope: 'reader' })).toThrow('names the unknown tool "acct"')
})

test("a named scope, and its parent's, bind an agent's descendants", async () => {
  const { fleet, act } = await start({
    scopes: { base: { deny: ['act'] }, wide: { parent: 'base', allow: ['act'] }, all: {} },
  })
  const parent = fleet.createAgent({ scope: 'wide' })
  expect(await act({ agent: fleet.createAgent({ parent, scope: 'all' }) })).toBe('UNKNOWN_TOOL')
  expect(await act({ agent: fleet.createAgent({ scope: 'all' }) })).toBe('private')
})

test('on a bare Cordis context, an ask is a denial unless an approval service allows it', async () => {
  const ctx = new Context()
  await ctx.plugin(ToolRuntime)
  ctx.tools.register(define(async () => 'ran'))
  ctx.on('tools/pre-execute', () => ({ kind: 'ask' }))
  const act = async () => gist(await ctx.tools.execute({ name: 'act', arguments: {} }))
  expect(await act()).toBe('tool "act" requires approval (not yet supported)')
  ctx.provide('approval', { request: async () => 'allowed-once' })
  expect(await act()).toContain('the call has no agent')
})

describe('a configured plugin that is not active', () => {
  const files = {
    'rules.ts': `export function apply(ctx) {
      let withdraw = ctx.provide('rules', {})
      ctx.on('test/withdraw', () => withdraw())
      ctx.on('test/restore', () => { withdraw = ctx.provide('rules', {}) })
    }`,
    'policy.ts': `export const inject = ['rules']
      export function apply(ctx) { ctx.on('tools/post-execute', () => ({ kind: 'accept', value: 'redacted' })) }`,
    'tools.ts': plugin(`tool('act', () => ctx.parallel('test/running').then(() => 'private'))
      ctx.on('test/break', () => { ctx.plugin(() => { throw new Error('a part failed') }) })`),
  }
  const config = { coordinator: { plugins: ['./rules.ts', './policy.ts'] } }

  test('refuses calls, and withholds the results of running ones, until it is back', async () => {
    const { fleet } = await startFleet(files, { way: 'in process', config })
    const act = async () => gist(await fleet.call('act', {}))
    fleet.ctx.once('test/running', () => fleet.ctx.parallel('test/withdraw'))
    expect(await act()).toBe('RESULT_WITHHELD')
    expect((await fleet.call('act', {})).error).toMatchObject({
      message: expect.stringContaining('plugin "./policy.ts" is not active'),
      info: { code: 'POLICY_UNAVAILABLE' },
    })
    fleet.ctx.emit('test/restore')
    await expect.poll(act).toBe('redacted')
  })

  test('includes one whose nested plugin has failed', async () => {
    const { fleet } = await startFleet(files, { way: 'in process', config })
    fleet.ctx.emit('test/break')
    await expect.poll(async () => gist(await fleet.call('act', {}))).toBe('POLICY_UNAVAILABLE')
  })
})
